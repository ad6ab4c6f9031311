"""guided-mas beside SciPy's L-BFGS-B on least-squares fits, for docs/methods.md."""

import numba
import numpy as np
from scipy.optimize import minimize
from timing import print_table

from qevo import qlde

BUDGET = 10_000
SEEDS = range(100, 115)  # the method was designed on seeds below 100


@numba.njit(cache=True)
def simulate_populations(x, inputs):
    """Integrate the Lotka-Volterra equations of 8 species, by the midpoint method."""

    def get_derivative(y):
        derivative = x[:8].copy()
        for i in range(8):
            for j in range(8):
                derivative[i] += x[8 + 8 * i + j] * y[j]
        return y * (derivative - y)

    outputs = np.empty((len(inputs), 20, 8))
    for k, y in enumerate(inputs):
        for step in range(20):
            y = y + 0.2 * get_derivative(y + 0.1 * get_derivative(y))
            outputs[k, step] = y = np.minimum(np.maximum(y, 0), 100)
    return outputs


def predict_network(x, inputs):
    """A network with 5 inputs and 10 hidden units."""
    return np.tanh(inputs @ x[:50].reshape(5, 10) + x[50:60]) @ x[60:]


def predict_spectrum(x, inputs):
    """A sum of 10 Gaussian peaks, each near its own position."""
    heights, shifts, widths = x.reshape(3, 10)
    distances = (inputs - np.arange(10) - shifts) / (0.6 + 0.3 * widths)
    return np.exp(-distances * distances) @ (1 + heights)


def predict_linear(x, inputs):
    """A linear model whose features are strongly correlated."""
    return inputs.cumsum(axis=1) @ x


# name: (model, parameter count, shape of the inputs, their range)
MODELS = {
    "ODE": (simulate_populations, 72, (3, 8), (0.2, 1.5)),
    "network": (predict_network, 70, (200, 5), (-2, 2)),
    "spectrum": (predict_spectrum, 30, (200, 1), (-1, 10)),
    "linear": (predict_linear, 150, (200, 150), (-1, 1)),
}


def create_fit(name, seed):
    """Return the squared error on noisy data from random parameters, and the bounds."""
    model, size, shape, input_range = MODELS[name]
    rng = np.random.default_rng(seed)
    inputs = rng.uniform(*input_range, shape)
    data = model(rng.uniform(-0.5, 0.5, size), inputs)
    data += 0.01 * rng.normal(size=data.shape)
    return lambda x: np.square(model(x, inputs) - data).sum(), [(-1, 1)] * size


def run_lbfgsb(fun, bounds, budget, rng):
    """L-BFGS-B from random points, again whenever it converges."""
    while True:
        x0 = rng.uniform(*bounds.T)
        minimize(fun, x0, method="L-BFGS-B", bounds=bounds, options={"maxfun": budget})


def measure_losses(name, method, seeds=SEEDS):
    results = [
        qlde.minimize(*create_fit(name, seed), method, budget=BUDGET, rng=seed)
        for seed in seeds
    ]
    return np.array([result.fun for result in results])


if __name__ == "__main__":
    rows = []
    for name, (_, size, *_) in MODELS.items():
        ratios = measure_losses(name, "guided-mas") / measure_losses(name, run_lbfgsb)
        median, maximum = f"{np.median(ratios):.2f}", f"{ratios.max():.2f}"
        rows.append([name, size, median, maximum, (ratios <= 1.25).sum()])
    columns = ["Model", "Parameters", "Median ratio", "Worst ratio", "Within 1.25"]
    print_table("Smooth fits", columns, rows)
