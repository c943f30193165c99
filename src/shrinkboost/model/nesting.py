"""Contents within contents, for state that has parts."""

from shrinkboost.model.container import Contents


def nested(own: Contents, **parts: Contents) -> Contents:
    arrays = {f"{name}.{key}": array for name, each in parts.items() for key, array in each.arrays.items()}
    return Contents(own.header | {name: each.header for name, each in parts.items()}, own.arrays | arrays)


def part(contents: Contents, name: str) -> Contents:
    prefix = f"{name}."
    arrays = {key.removeprefix(prefix): array for key, array in contents.arrays.items() if key.startswith(prefix)}
    return Contents(contents.header[name], arrays)
