"""GPT-2 goes on from your prompt, with the published weights of distilgpt2.

The first run DOWNLOADS 355 MB from huggingface.co, into ~/.cache/huggingface. It needs
`pip install huggingface_hub tokenizers`. The weights are Hugging Face's, under Apache 2.0.
"""

import argparse

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

REPOSITORY = "distilbert/distilgpt2"
TOKENS, CONTEXT, WIDTH, HEADS, BLOCKS = 50257, 1024, 768, 12, 6
END_OF_TEXT = TOKENS - 1

# Layers have the names that the published file gives them.


class Attention(nn.Module):
    def __init__(self) -> None:
        self.c_attn = nn.Linear(WIDTH, 3 * WIDTH)  # queries, keys and values, side by side
        self.c_proj = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.c_attn(x).reshape(len(x), 3, HEADS, -1).transpose(1, 2, 0, 3)
        heads = tg.scaled_dot_product_attention(q, k, v, is_causal=True)  # (head, position, 64)
        mixed: Tensor = self.c_proj(heads.swapaxes(0, 1).reshape(x.shape))
        return mixed


class Block(nn.Module):
    def __init__(self) -> None:
        self.ln_1, self.attn, self.ln_2 = nn.LayerNorm(WIDTH), Attention(), nn.LayerNorm(WIDTH)
        self.mlp = {"c_fc": nn.Linear(WIDTH, 4 * WIDTH), "c_proj": nn.Linear(4 * WIDTH, WIDTH)}

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.ln_1(x))
        out: Tensor = x + self.mlp["c_proj"](tg.gelu(self.mlp["c_fc"](self.ln_2(x))))
        return out


class GPT2(nn.Module):
    """Scores for the token that follows a list of tokens."""

    def __init__(self) -> None:
        self.wte, self.wpe = nn.Embedding(TOKENS, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.h = nn.Sequential(*(Block() for _ in range(BLOCKS)))
        self.ln_f = nn.LayerNorm(WIDTH)

    def forward(self, tokens: list[int]) -> Tensor:
        x = self.wte(tokens) + self.wpe(np.arange(len(tokens)))
        last: Tensor = self.ln_f(self.h(x)[-1])
        return self.wte.weight @ last  # the embeddings serve as the last layer too


def load(path: str) -> GPT2:
    model, published = GPT2(), tg.load(path)
    state = {name: published[f"transformer.{name}"] for name in model.state_dict()}
    # The file keeps a dense layer's weight as (inputs, outputs), and Linear as (outputs, inputs).
    model.load_state_dict({name: w.T if ".c_" in name else w for name, w in state.items()})
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=30, help="the most to write (default: 30)")
    parser.add_argument("--greedy", action="store_true", help="always take the likeliest token")
    arguments = parser.parse_args()
    try:
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer
    except ImportError as error:
        raise SystemExit(f"{error}. Run: pip install huggingface_hub tokenizers") from None

    print(f"Loading {REPOSITORY}. The first run downloads 355 MB from huggingface.co.", flush=True)
    try:
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        model = load(hf_hub_download(REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise SystemExit(f"Cannot load {REPOSITORY}: {error}") from None
    if hasattr(tokenizer, "compile"):  # from tokenizers 1.0 on
        tokenizer = tokenizer.compile()

    tokens = tokenizer.encode(arguments.prompt).ids or [END_OF_TEXT]
    rng = np.random.default_rng()
    with tg.no_grad():
        for _ in range(arguments.tokens):
            scores = model(tokens[-CONTEXT:]).astype(float)
            chances = tg.softmax(scores / 0.7).numpy()  # cooled, to favour the likeliest
            token = chances.argmax() if arguments.greedy else rng.choice(TOKENS, p=chances)
            if token == END_OF_TEXT:
                break
            tokens.append(int(token))
    print(tokenizer.decode(tokens))


if __name__ == "__main__":
    main()
