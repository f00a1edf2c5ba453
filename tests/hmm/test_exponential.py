import math

from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit

from streamhmm.hmm.kernels.exponential import LEAST, exp_of_negative

exp = njit(lambda x: exp_of_negative(x))


@given(st.floats(LEAST, 0, exclude_min=True))
@example(-math.log(2) / 2)
def test_it_agrees_with_the_library(x):
    assert abs(exp(x) - math.exp(x)) <= 4 * math.ulp(math.exp(x))


def test_the_ends_are_exact():
    assert [exp(x) for x in (0.0, LEAST, -1e300, -math.inf)] == [1, 0, 0, 0]
