"""Every chart of the report, as a function that takes a matplotlib `ax`."""

from shrinkboost.model.path_plot import plot_curves as plot_curves
from shrinkboost.model.path_plot import plot_rates as plot_rates
from shrinkboost.report.check_charts import plot_by_level as plot_by_level
from shrinkboost.report.check_charts import plot_calibration as plot_calibration
from shrinkboost.report.check_charts import plot_class_totals as plot_class_totals
from shrinkboost.report.check_charts import plot_confusion as plot_confusion
from shrinkboost.report.check_charts import plot_double_lift as plot_double_lift
from shrinkboost.report.check_charts import plot_lift as plot_lift
from shrinkboost.report.check_charts import plot_lorenz as plot_lorenz
from shrinkboost.report.check_charts import plot_roc as plot_roc
from shrinkboost.report.driver_charts import plot_dependence as plot_dependence
from shrinkboost.report.driver_charts import plot_importance as plot_importance
from shrinkboost.report.driver_charts import plot_waterfall as plot_waterfall
