"""The tuning constants of the learned model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelSettings:
    """The constants of `fit_model`. A mechanism is ablated by changing its setting.

    Attributes:
        gaussian_process: Whether a Gaussian process competes with the regression splines.
        count_regression: Whether a discretised regression competes with the trees for a count.
        pooled_actions: Whether a state's other actions compete with the factored model.
        constraints: Whether predictions are projected on equations that all states satisfy.
        anchor_terms: The most terms in a sum, such as `stock + order`, that a count stays near.
        tree_costs: For each tree, the log evidence that a split and a slope must add.
        deterministic_weight: What a row counts for in the trees, where nothing is random.
        term_cost: The log evidence that a hinge or an indicator must add to a spline, beyond BIC.
        product_cost: The same for a product of factors.
        robust_errors: Whether a spline's term must stand out from the noise of its own rows.
        precision_ratio: How much more than the average a row with little noise may weigh.
        noise_floor: The least noise of a Gaussian process, as a share of the target's deviation.
        boundary_sharpness: The inverse of the penalty on a logistic boundary's coefficients.
        outlier_ratio: A residual is an outlier past this many times the 90th percentile of all.
        resolution: Models are compared on continuous targets to this share of their deviation.
        concentrations: The Dirichlet concentrations that a state-action pair may have about the
            model's prediction, from an exception to a pair that follows it.
        source_rows: The rows that rough sources are credited with before they predict any.
        source_count: The pseudo-count of a rough source that has the whole share.
        action_support: The pseudo-count that each use of an action's value gives a prediction.
        value_support: The same for each visit to a discrete variable's value.
        joint_support: The same for each use of an action's value at a variable's value.
        retries: Each action is tried at each value of a variable with few, until the square of its
            uses is this multiple of the mean action's.
        reach: The distance from the data, in standard deviations, at which a prediction of a
            continuous state has a pseudo-count of 1.
        refit_growth: The factor by which the data grows between fits.
    """

    gaussian_process: bool = True
    count_regression: bool = True
    pooled_actions: bool = True
    constraints: bool = True
    anchor_terms: int = 3
    tree_costs: tuple[tuple[float, float], ...] = ((1.5, 1.5), (0.0, 0.5), (6.0, 1.0))
    deterministic_weight: float = 8.0
    term_cost: float = 3.5
    product_cost: float = 2.5
    robust_errors: bool = True
    precision_ratio: float = 20.0
    noise_floor: float = 3e-3
    boundary_sharpness: float = 100.0
    outlier_ratio: float = 6.0
    resolution: float = 0.1
    concentrations: tuple[float, ...] = (0.3, 4.0, 40.0, 200.0, 1e4)
    source_rows: float = 8.0
    source_count: float = 300.0
    action_support: float = 4.0
    value_support: float = 30.0
    joint_support: float = 100.0
    retries: float = 2.0
    reach: float = 0.35
    refit_growth: float = 1.2
