"""The methods that explain and defend a fitted estimator."""


class Explaining:
    pass
