"""Models written out for other programs to run: ONNX and SQL."""

from shrinkboost.errors import ShrinkboostError


class ExportError(ShrinkboostError):
    """The model cannot be written in the form that was asked for."""
