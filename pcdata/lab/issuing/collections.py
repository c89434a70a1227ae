"""Built-in recipes for the face collections of Medvedev et al. 2021."""

from dataclasses import dataclass

from pcdata.model.recipe import Provenance, Recipe


@dataclass(frozen=True)
class Collection:
    recipe: Recipe
    paper_cards: int
    paper_captures: int | None
    how_to_get: str


def _collection(
    source: Provenance, pattern: str, prefer: str, cards: int, captures: int | None, how: str
) -> Collection:
    recipe = Recipe(subject_pattern=pattern, mixed_subfolders=True, prefer=prefer, source=source)
    if captures:
        recipe = recipe.model_copy(update={"captures_per_card": round(captures / cards)})
    return Collection(recipe, cards, captures, how)


def _pics(name: str) -> Provenance:
    return Provenance(
        name=f"{name}, Psychological Image Collection at Stirling (PICS)",
        url="https://pics.stir.ac.uk",
        citation="Psychological Image Collection at Stirling, pics.stir.ac.uk",
    )


def _aberdeen(captures: int | None) -> Collection:
    how = "Download the Aberdeen set from the 2D face sets at https://pics.stir.ac.uk"
    pattern = r"(?P<subject>[a-z]+(?:[_-][a-z]+)*)_?\d*"
    return _collection(_pics("Aberdeen"), pattern, r"\D1$", 89, captures, how)


_AR = Provenance(
    name="AR Face Database",
    licence="By application to its authors; no redistribution",
    citation="A. M. Martinez and R. Benavente, The AR Face Database, CVC Technical Report 24, 1998",
    redistribution=False,
)

COLLECTIONS = {
    "aberdeen": _aberdeen(None),
    "aberdeen-v2": _aberdeen(15_000),
    "utrecht": _collection(
        _pics("Utrecht ECVP"),
        r"(?P<subject>[mf]\d+)s?",
        r"\d$",
        67,
        16_000,
        "Download the Utrecht ECVP set from the 2D face sets at https://pics.stir.ac.uk",
    ),
    "ar": _collection(
        _AR,
        r"(?P<subject>[mwf]-\d+)-\d+",
        r"-0?1$",
        135,
        29_000,
        "Apply to Aleix Martinez, its author, for the AR Face Database",
    ),
}
