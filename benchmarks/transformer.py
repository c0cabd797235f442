"""Usage: transformer.py eager|compile PASSES

Forward passes of four layers of PyTorch's own transformer encoder, as wide as GPT-2 small, with random weights.
"""

import sys
import time

import torch


def main(mode: str, passes: int) -> None:
    torch.manual_seed(1)
    with torch.device("cuda"):
        layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, 0.0, "gelu", batch_first=True, norm_first=True)
        encoder = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
        model = torch.nn.Sequential(torch.nn.Embedding(50257, 768), encoder).bfloat16()
        tokens = torch.randint(50257, (32, 1024))
    forward = model if mode == "eager" else torch.compile(model)
    with torch.no_grad():
        for _ in range(5):
            output = forward(tokens)
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(passes):
            output = forward(tokens)
        torch.cuda.synchronize()
    print(f"pass {(time.perf_counter() - start) / passes * 1e6:.1f} us", file=sys.stderr)
    print(f"sum {output.double().sum().item()}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
