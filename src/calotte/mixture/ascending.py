"""The ascending search of Brazey and Portier for the number of components, K."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from calotte.mixture.model import Mixture

MILLIMETERS_PER_METER = 1000

# Takes K and the index of the restart. Returns a mixture and its log-likelihood, for densities in metres.
type MixtureFitter = Callable[[int, int], tuple[Mixture, float]]


@dataclass(frozen=True)
class AscendingSearch:
    """Accepts a K whose log-likelihood exceeds that of the last accepted K by the fraction `min_relative_gain`."""

    min_relative_gain: float
    lookahead: int  # the number of further K to fit after a rejected one
    restart_count: int  # fits per K, of which the most likely is used

    def select_mixture(
        self, fit_mixture: MixtureFitter, component_counts: range, point_count: int
    ) -> tuple[Mixture, dict[int, float]]:
        """Return the last accepted mixture, and the log-likelihood of every K of `component_counts` that was fitted.

        A relative gain depends on the density's unit, so log-likelihoods are converted to the paper's millimetres.
        """
        unit_offset = 3 * point_count * math.log(MILLIMETERS_PER_METER)
        mixtures: dict[int, Mixture] = {}
        log_likelihoods: dict[int, float] = {}
        accepted_count = component_counts[0]
        for count in component_counts:
            fits = (fit_mixture(count, restart_index) for restart_index in range(self.restart_count))
            mixtures[count], log_likelihood = max(fits, key=lambda fit: fit[1])
            log_likelihoods[count] = log_likelihood - unit_offset
            gain = log_likelihoods[count] - log_likelihoods[accepted_count]
            if gain > self.min_relative_gain * abs(log_likelihoods[accepted_count]):
                accepted_count = count
            elif count - accepted_count > self.lookahead:
                break
        return mixtures[accepted_count], log_likelihoods
