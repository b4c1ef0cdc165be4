"""Find a Vigenère cipher's key length: python examples/cipher_key_length.py [--output DIR]

Two letters of English coincide about once in 15 pairs, and two random letters once in 26. Letters
that stand a whole key apart were shifted alike, so they still coincide as English does.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import coincide

KEY = "lantern"
MESSAGE = """
The ferry will leave the north harbour an hour before dawn, and it will not wait for anyone. Bring
the charts that we marked last winter, and leave the others with the keeper of the light. If the
wind has turned to the east by then, we shall go round the outer islands and land on the second
evening; if not, we shall take the channel and be there by noon. There is food on board for four
days and water for six. Tell nobody at the inn where you are going, and pay for the room until the
end of the month, so that they will think you mean to come back to it. When you reach the quay,
look for a green lamp at the stern, and ask the man beside it whether the herring are late this
year. He will answer that they are always late. Then go below, and stay there until we have cleared
the point and the town is out of sight.
"""


def numbered(text):
    return np.array([ord(letter) - ord("a") for letter in text.lower() if letter.isalpha()])


def draw(alphabets, key_length):
    axes = Figure(figsize=(6.4, 4), layout="constrained").subplots()
    colours = ["C0" if length % key_length else "C1" for length in alphabets]
    indices = [1 / alphabet.estimate for alphabet in alphabets.values()]
    axes.bar(list(alphabets), indices, color=colours)
    axes.axhline(1 / 26, color="black", linestyle=":", label="Random letters")
    axes.set(xlabel="Key length", ylabel="Index of coincidence", xticks=list(alphabets))
    axes.legend(frameon=False)
    return axes.figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="a folder for the plot")
    output = parser.parse_args().output

    plain = numbered(MESSAGE)
    table = {"letter": (plain + np.resize(numbered(KEY), len(plain))) % 26}
    table["position"] = np.arange(len(plain))
    # The effective alphabet of the letters, once their place in the key is known.
    alphabets = {
        length: coincide.cardinality(f"C(letter) ~ C(position % {length})", table, estimator="ma")
        for length in range(1, 21)
    }
    print("key length  index of coincidence  effective alphabet")
    for length, alphabet in alphabets.items():
        print(f"{length:10}  {1 / alphabet.estimate:20.4f}  {alphabet.estimate:18.1f}")
    # Multiples of the key's length do as well as it does, so take the shortest of the best.
    best = min(alphabets.values(), key=lambda alphabet: alphabet.estimate)
    found = next(n for n, alphabet in alphabets.items() if alphabet.estimate <= best.interval[1])
    print(f"\nThe key has {found} letters.")
    if output:
        output.mkdir(parents=True, exist_ok=True)
        draw(alphabets, found).savefig(output / "cipher_key_length.png", dpi=120)


if __name__ == "__main__":
    main()
