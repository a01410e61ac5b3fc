"""Models with trained weights from the Hugging Face hub, loaded as their users load them."""

import graphstep
import pytest
import torch
from commands import assert_same_bits, load_module, raised

SOURCES = {
    "distilbert/distilgpt2": """
        def make():
            model = transformers.AutoModelForCausalLM.from_pretrained(NAME)
            return model, (encode("The capital of France is"),)
        def encode(text):
            return transformers.AutoTokenizer.from_pretrained(NAME)(text, return_tensors="pt").input_ids
        def unseen():
            return encode("My favourite colour is blue")
    """,
    "microsoft/resnet-50": """
        def make():
            return transformers.AutoModelForImageClassification.from_pretrained(NAME), (unseen(),)
        def unseen():
            return torch.rand(1, 3, 224, 224)
    """,
}


@pytest.mark.parametrize("name", SOURCES)
def test_check_and_prepare(here, name):
    pytest.importorskip("transformers")
    source = here.write(SOURCES[name], prelude=f"import torch, transformers\nNAME = {name!r}\n")
    module = load_module(source)
    try:
        model, args = module.make()
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")

    result = here.check("--no-timing", "--warm-ups", "1", "--retraces", "1")
    assert (result["verdict"], raised(result)) == ("replayable", []) and result["runs"][-1]["replay"]["exact"]

    prepared, x = graphstep.prepare(model, args), module.unseen()
    with torch.no_grad():
        output, expected = prepared(x), model(x)
    assert type(output) is type(expected) and not torch.equal(output.logits, prepared(*args).logits)
    # Transformers builds its attention mask otherwise in a capture, which may round otherwise.
    torch.testing.assert_close(output.logits, expected.logits)
    if "gpt2" in name:
        token = expected.logits[:, -1:].argmax(-1)
        with torch.no_grad():
            following = [
                model(token, past_key_values=made.past_key_values).logits for made in (output, expected)
            ]
        torch.testing.assert_close(*following)
    else:
        assert_same_bits(output.logits, expected.logits)
