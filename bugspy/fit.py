"""A fit that knows its model: the object that `Model.sample` returns."""

from typing import TYPE_CHECKING, Any

from bugspy import results
from bugspy.limits import require_count
from bugspy.runner.chains import Progress
from bugspy.runner.recording import Recording
from bugspy.sampling import Bookmark

if TYPE_CHECKING:
    import numpy as np

    from bugspy.analysis.checks import Checks, Statistics
    from bugspy.analysis.criteria import Criteria
    from bugspy.analysis.generative import Names
    from bugspy.analysis.predictive import Predictions
    from bugspy.analysis.sensitivity import PowerScaling
    from bugspy.data import Items
    from bugspy.files import StrPath
    from bugspy.model import Model
    from bugspy.views.plots import Plots


class Fit(results.Fit):
    """Draws by variable, shaped (chain, draw, ...), with their diagnostics and the model that made them."""

    def __init__(self, recording: Recording, model: "Model", bookmark: Bookmark) -> None:
        super().__init__(recording)
        self._model, self.bookmark = model, bookmark

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.recording, self.model, self.bookmark)

    @property
    def model(self) -> "Model":
        return self._model

    def save(self, path: "StrPath") -> None:
        """Store the fit whole, with its model, data and sampler state, for `bugspy.load_fit`."""
        from bugspy import archive

        archive.write(path, archive.Stored(self.model.recipe, self.recording, self.bookmark))

    @property
    def plot(self) -> "Plots":
        """Figures, as in `fit.plot.trace("beta")`. They need the extra `plots`."""
        from bugspy.views.plots import Plots

        return Plots(self)

    def report(self, path: "StrPath | None" = None) -> str:
        """One self-contained HTML page, which is also written to `path` if that is given."""
        from bugspy.views.report import report

        return report(self, path)

    def _repr_html_(self) -> str:
        from bugspy.views.report import notebook_table

        return notebook_table(self)

    def criteria(self, *, sum_out: bool = True, draws: int | None = None) -> "Criteria":
        """DIC, WAIC and PSIS-LOO. The last two sum out each observation's own label, unless told not to."""
        from bugspy.analysis.criteria import criteria

        return criteria(self, sum_out, draws)

    def log_likelihood(self, *, sum_out: bool = True, draws: int | None = None) -> "dict[str, np.ndarray]":
        """Of each observation at each draw, by variable, shaped (chain, draw, ...)."""
        from bugspy.analysis.criteria import log_likelihood

        return log_likelihood(self, sum_out, draws)

    def predict(
        self,
        data: "Items" = None,
        *,
        variables: "Names" = None,
        redraw: "Names" = None,
        hold: "Names" = None,
        monitor: "Names" = None,
        draws: int | None = None,
        seed: int | None = None,
    ) -> "Predictions":
        """Posterior predictive draws of the observed variables, at the same covariates or at those in `data`.

        Latent variables are held at their posterior draws, apart from those in `redraw`.
        """
        from bugspy.analysis.predictive import predict

        return predict(self, self.model.read_data(data), variables, redraw, hold, monitor, draws, seed)

    def check(
        self,
        statistics: "Statistics" = None,
        *,
        variables: "Names" = None,
        redraw: "Names" = None,
        monitor: "Names" = None,
        draws: int | None = 4000,
        seed: int | None = None,
    ) -> "Checks":
        """Posterior predictive p-values. A statistic is a built-in's name, or a function f(y) or f(y, draw)."""
        from bugspy.analysis.checks import check_posterior

        return check_posterior(self, statistics, variables, redraw, monitor, draws, seed)

    def power_scaling(self, priors: "Names" = None, monitor: "Names" = None) -> "PowerScaling":
        """How much each parameter depends on the priors and on the likelihood, with no refit."""
        from bugspy.analysis.sensitivity import PowerScaling

        return PowerScaling(self, priors, monitor)

    def to_arviz(self, groups: "Names" = None) -> Any:
        """An xarray DataTree of the posterior and the data, with the log likelihood and the predictive groups."""
        from bugspy.analysis.inference_data import to_arviz

        return to_arviz(self, groups)

    def extend(self, draws: int, *, threads: int | None = None, progress: Progress | None = None) -> "Fit":
        """A new fit with this many more draws in each chain: those that one longer run would have made."""
        require_count("draws", draws)
        longer = self.bookmark.aiming_at(self.bookmark.kept + draws)
        return self.model.carry_out(longer, self.recording, threads, progress, None)
