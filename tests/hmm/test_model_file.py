import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhmm import HMM
from tests.fuzzing import json_values
from tests.models import EVERY_KIND, ROOT, UMBRELLA, three_states

TEXT = UMBRELLA.read_text()
DOCUMENTS = {kind: three_states(kind).to_dict() for kind in EVERY_KIND}


def load(tmp_path, content):
    path = tmp_path / "model.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return HMM.load(path)


def test_words_that_yaml_would_make_booleans_stay_names():
    assert HMM.load(ROOT / "config/models/pump.yaml").states[0] == "off"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, TEXT.replace("\n", "\r\n").encode(encoding)) == HMM.load(UMBRELLA)


def test_a_familys_letter_case_does_not_matter(tmp_path):
    assert load(tmp_path, TEXT.replace("categorical", "Categorical")) == HMM.load(UMBRELLA)


def test_rounded_probabilities_are_normalised(tmp_path):
    model = load(tmp_path, TEXT.replace("[0.7, 0.3]", "[0.666, 0.333]"))
    assert model.transition[0] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0.7, 0.3]", "[0.7, 0.4]", "transition: row 1 sums to 1.1, not 1"),
        ("[0.7, 0.3]", "[1.3, -0.3]", "cannot be negative"),
        ("[0.7, 0.3]", "[0.7, 0.2, 0.1]", "rows of equal length"),
        ("[0.7, 0.3]", "[0.7, 0.3", "line 7"),
        ("transition:", "transitions:", "did you mean 'transition'"),
        ("symbols:", "symbol:", "emission: unknown key 'symbol'; did you mean 'symbols'"),
        ("format: 1", "format: 2", "reads format 1, not 2"),
        ("format: 1", "initial: [1, 0]", "not both"),
        ("format: 1", "prior: [1, 0]", "'prior' is set twice"),
        ("[rain, sun]", "[rain, Rain]", "listed twice"),
        ("[rain, sun]", "[rain, sun, snow]", "transition has 2 × 2 numbers but needs 3 × 3"),
        ("categorical", "multinomial", "family must be one of"),
        ("format: 1", "format: !!python/object/apply:os.getcwd []", "constructor"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message) as error:
        load(tmp_path, TEXT.replace(old, new))
    assert "model.yaml" in str(error.value)


def test_aliases_cannot_blow_a_short_file_up(tmp_path):
    rows = "&a [" + "1, " * 300 + "]"
    for name, inner in ("ba", "cb", "dc"):
        rows = f"&{name} [{rows}" + f", *{inner}" * 300 + "]"
    with pytest.raises(ValueError, match="reasonable size"):
        load(tmp_path, TEXT.replace("[0.5, 0.5]", rows))


def assert_usable_or_refused(make):
    try:
        model = make()
    except ValueError as error:
        assert str(error)
        return
    x = model.sample(5, seed=0)[0]
    if x.dtype.kind != "f" or np.abs(x).max() <= 1e100:
        assert np.allclose(model.filter(x).sum(axis=1), 1)
    assert np.allclose(model.forecast().belief.sum(), 1)


@settings(max_examples=400)
@given(st.sampled_from(EVERY_KIND), st.data())
def test_fuzzed_documents_give_a_usable_model_or_a_clear_error(kind, data):
    def mutated(node):
        if not isinstance(node, dict | list) or not node or data.draw(st.integers(0, 5)) == 0:
            return data.draw(st.floats() | json_values)
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        copy = node.copy()
        copy[key] = mutated(node[key])
        return copy

    document = DOCUMENTS[kind]
    changed = data.draw(st.sampled_from(["emission", "emission", *document]))
    assert_usable_or_refused(
        lambda: HMM.from_dict(document | {changed: mutated(document[changed])})
    )


@settings(max_examples=200)
@given(
    st.integers(0, len(TEXT)),
    st.integers(0, 9),
    st.binary(max_size=4)
    | st.sampled_from([b"!!int ", b"!!timestamp ", b"*a", b"? [", b"<<: ", b"!!bool "]),
)
def test_fuzzed_files_give_a_usable_model_or_a_clear_error(tmp_path_factory, at, cut, inserted):
    content = TEXT.encode()
    folder = tmp_path_factory.getbasetemp()
    assert_usable_or_refused(lambda: load(folder, content[:at] + inserted + content[at + cut :]))
