from hypothesis import strategies as st

keys = st.sampled_from(["value", "ts", "u", "v", "id", "a"]) | st.text(max_size=3)
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from([10**400, 1e100, -1e100, 1e-320, "nan", "1e999", "2026-03-04", "\ud800", "a"])
    | st.floats()
    | st.text(max_size=8)
)
json_values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=10,
)
