"""The method that exports a fitted estimator."""


class Exporting:
    pass
