"""An ONNX graph under construction. Values are known by their names."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from shrinkboost.data.cells import BLANK, UNSEEN
from shrinkboost.data.schema import Column
from shrinkboost.errors import warn
from shrinkboost.export import ExportError
from shrinkboost.export.levels import Spellings

_ML, _MATRIX = "ai.onnx.ml", "X"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
_BLANKS = ("None", "nan", "<NA>", "NaT")  # a tensor of text has no blank, and onnxruntime prints any other object


def _add_attribute(node: onnx.NodeProto, name: str, value: Any) -> None:
    """An array of int64 or bool becomes a list, and any other a tensor."""
    if not isinstance(value, np.ndarray):
        node.attribute.append(helper.make_attribute(name, value))
    elif value.dtype in (np.int64, np.bool_):  # `make_attribute` would inspect each entry
        node.attribute.add(name=name, type=onnx.AttributeProto.INTS).ints.extend(value.astype(np.int64).tolist())
    else:
        node.attribute.append(helper.make_attribute(name, numpy_helper.from_array(value)))


class Graph:
    """`taken` are the names of its inputs, which its own names avoid."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.model = helper.make_model(
            onnx.GraphProto(name="shrinkboost"),
            opset_imports=_OPSETS,
            ir_version=helper.find_min_ir_version_for(_OPSETS),
            producer_name="shrinkboost",
        )
        self._graph, self._taken = self.model.graph, set(taken)
        self._positions: dict[str, int] = {}
        self._names = (name for number in itertools.count() if (name := f"v{number}") not in self._taken)

    def input(self, name: str, kind: int, meaning: str) -> None:
        if not name:
            raise ExportError("An ONNX input needs a name, and a column has none. Name or drop it, and fit again.")
        self._graph.input.append(helper.make_tensor_value_info(name, kind, ["rows"], meaning))

    def output(self, name: str, value: str, dtype: Any, *width: int) -> None:
        while name in self._taken:
            name += "_"
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, ["rows", *width]))

    def _value(self, given: Any) -> str:
        if isinstance(given, str):
            return given
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(given), name := next(self._names)))
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its first output. Inputs that are not names are constants."""
        outputs = [next(self._names) for _ in range(2 if operator == "TopK" else 1)]
        node = self._graph.node.add(op_type=operator, input=list(map(self._value, inputs)), output=outputs)
        node.name, node.domain = attributes.pop("name", ""), _ML * (operator in ("LabelEncoder", "TreeEnsemble"))
        for name, value in attributes.items():
            _add_attribute(node, name, value)
        return outputs[0]

    def upright(self, values: str) -> str:
        """From (rows,) to (rows, 1)."""
        return self("Unsqueeze", values, [1])

    def matrix_input(self, names: Sequence[str]) -> None:
        """One input for all the columns, in place of one for each."""
        self._positions = {name: position for position, name in enumerate(names)}
        self._graph.input.append(helper.make_tensor_value_info(_MATRIX, onnx.TensorProto.DOUBLE, ["rows", len(names)]))

    def column(self, name: str) -> str:
        """An input column, (rows,)."""
        return self("Gather", _MATRIX, self._positions[name], axis=1) if self._positions else name

    def side_by_side(self, columns: Sequence[str]) -> str:
        """From input columns or other values of (rows,) to (rows, columns), in a few nodes however many they are."""
        if not self._positions:
            return self("Transpose", self("Reshape", self("Concat", *columns, axis=0), [len(columns), -1]))
        positions = [self._positions[name] for name in columns]
        return _MATRIX if positions == list(self._positions.values()) else self("Gather", _MATRIX, positions, axis=1)

    def cells(self, column: Column) -> str:
        """A feature column's cells, (rows,)."""
        if column.kind != "category":
            return column.name
        if like_blank := next((level for level in _BLANKS if level in column.levels), None):
            warn(
                f"Column {column.name!r} has the level {like_blank!r}, which is also how onnxruntime prints a blank. "
                "Give this column's blanks to the ONNX model as empty text."
            )
        cells = dict.fromkeys(_BLANKS, BLANK) | Spellings.of(column).with_numbers()
        return self.lookup(column.name, np.array(list(cells.values())), keys_strings=list(cells))

    def lookup(self, values: str, cells: NDArray[np.int64], **keys: Any) -> str:
        return self("LabelEncoder", values, values_int64s=cells, default_int64=UNSEEN, **keys)
