"""`edit`, `jaccard` and `cosine`: coincidence of names, texts and embeddings."""

import coincide
from coincide_text.embeddings import COSINE
from coincide_text.spelling import EDIT
from coincide_text.tokens import JACCARD

__all__ = ["COSINE", "EDIT", "JACCARD"]


@coincide.hookimpl
def coincide_detectors() -> list[coincide.Detector]:
    return [EDIT, JACCARD, COSINE]
