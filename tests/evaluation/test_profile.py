import pytest
from toys import CLASSES, toy_run

from tumorbench.evaluation.profile import count
from tumorbench.models.build import build
from tumorbench.settings.resolve import resolve


# Parameters and multiply-accumulates of convolutions and linear layers, for four classes at 224 px.
@pytest.mark.parametrize(
    ("name", "parameters", "gmacs"),
    [
        ("vit", 85_801_732, 16.848),
        ("deit", 85_801_732, 16.848),
        ("beit", 85_765_060, 16.848),
        ("swin", 86_747_324, 15.169),
        ("eva02", 85_761_796, 21.944),
    ],
)
def test_base_models_have_their_known_counts(name, parameters, gmacs):
    found = count(build(resolve(name, "paper"), list("abcd"), initialise=False))
    assert found.parameters == parameters
    assert found.gflops == pytest.approx(2 * gmacs, abs=0.002)


@pytest.mark.parametrize("name", ["beit", "hybrid", "notumor"])
def test_profiling_leaves_the_model_as_it_was(name):
    model = build(toy_run(name), CLASSES)
    keys = list(model.state_dict())
    count(model)
    assert list(model.state_dict()) == keys
    build(toy_run(name), CLASSES).load_state_dict(model.state_dict(), strict=True)
