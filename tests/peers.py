"""A model as hmmlearn's, for the tests and the benchmarks to compare with."""

from hmmlearn import hmm


def peer_of(model, **options):
    """It takes one plain EM step when fitted."""
    emission = model.emission
    common = {"n_components": len(model.states), "init_params": "", "n_iter": 1, **options}
    if emission.family == "categorical":
        peer = hmm.CategoricalHMM(**common)
        peer.emissionprob_ = emission.probabilities
    elif emission.family == "poisson":
        peer = hmm.PoissonHMM(**common)
        peer.lambdas_ = emission.rates[:, None]
    else:
        shape = "diag" if emission.covariances is None else "full"
        peer = hmm.GaussianHMM(covariance_type=shape, covars_prior=0, min_covar=0, **common)
        peer.means_ = emission.means.reshape(len(model.states), -1)
        peer.covars_ = (
            emission.sds.reshape(len(model.states), -1) ** 2
            if shape == "diag"
            else emission.covariances
        )
    peer.startprob_, peer.transmat_ = model.initial, model.transition
    return peer
