"""The script that a peer's user would write to go from a file to a model, and from a file to predictions.

python benchmarks/peer_command.py LightGBM|XGBoost fit|predict DATA FOLDER

Polars does the reading and writing. Neither library gets to import the optional packages that it has no use for here.
"""

import os
import sys

sys.modules.update(dict.fromkeys(["sklearn", "pandas", "pyarrow", "matplotlib", "dask"]))

import polars as pl  # noqa: E402

ROUNDS, DEPTH, RATE = 100, 6, 0.1


def read(path):
    return pl.read_parquet(path) if path.endswith(".parquet") else pl.read_csv(path, try_parse_dates=True)


def matrix(rows, levels):
    codes = [pl.col(name).cast(pl.Enum(own), strict=False).to_physical() for name, own in levels.items()]
    return rows.with_columns(*codes, pl.selectors.temporal().dt.epoch("s")).cast(pl.Float32).to_numpy()


def fit(library, rows, folder):
    y, rows = rows["y"].to_numpy(), rows.drop("y")
    levels = {column.name: column.drop_nulls().unique() for column in rows if column.dtype == pl.String}
    for name, own in levels.items():
        own.to_frame().write_parquet(f"{folder}/{name}.levels")
    X, categories = matrix(rows, levels), [name in levels for name in rows.columns]
    if library == "LightGBM":
        import lightgbm

        settings = {"learning_rate": RATE, "max_depth": DEPTH, "num_leaves": 2**DEPTH, "verbose": -1}
        data = lightgbm.Dataset(X, y, categorical_feature=[i for i, each in enumerate(categories) if each])
        lightgbm.train(settings, data, ROUNDS).save_model(f"{folder}/model.txt")
    else:
        import xgboost

        types = ["c" if each else "q" for each in categories]
        data = xgboost.QuantileDMatrix(X, y, feature_types=types, enable_categorical=True)
        xgboost.train({"eta": RATE, "max_depth": DEPTH}, data, ROUNDS).save_model(f"{folder}/model.ubj")


def predict(library, rows, folder):
    saved = [pl.read_parquet(f"{folder}/{name}")[:, 0] for name in os.listdir(folder) if name.endswith(".levels")]
    X = matrix(rows, {own.name: own for own in saved})
    if library == "LightGBM":
        import lightgbm

        predicted = lightgbm.Booster(model_file=f"{folder}/model.txt").predict(X)
    else:
        import xgboost

        predicted = xgboost.Booster(model_file=f"{folder}/model.ubj").inplace_predict(X)
    pl.DataFrame({"prediction": predicted}).write_csv(f"{folder}/predicted.csv")


if __name__ == "__main__":
    library, job, path, folder = sys.argv[1:]
    {"fit": fit, "predict": predict}[job](library, read(path), folder)
