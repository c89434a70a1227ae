"""What a result says in sentences: its setting, its counts, its finding and its terms."""

from collections.abc import Iterator

from pcdata.lab.evaluation.results import Detection, Evaluation, Interval, MatcherResult

_FEWEST_TO_NAME = 5  # subjects in a group, for the finding to single it out
_FACET_TITLES = {
    "tilt_deg": "tilt (degrees)",
    "px_per_mm": "resolution (pixels a millimetre)",
    "blur_mm": "blur (millimetres)",
}
_INTERVALS = {
    "Intervals": "95% confidence, from resampling the subjects. A rate's interval always "
    "reaches as far as the errors that so many subjects could hide.",
}
_MATCHING_TERMS = {
    "Genuine pair": "A capture and a reference of the same person. An impostor pair shows two.",
    "Digital": "The picture that was printed, scored in place of its captures.",
    "FMR": "False match rate: the share of impostor pairs that are accepted.",
    "FNMR": "False non-match rate: the share of genuine pairs that are refused.",
    "EER": "Equal error rate: the rate at which FMR and FNMR meet.",
    "ROC, DET": "Receiver operating characteristic and detection error trade-off: "
    "the two rates at every threshold.",
    "AUC": "Area under the ROC curve: 1 is perfect, and 0.5 is chance.",
    "d\N{PRIME}": "The gap between genuine and impostor scores, in standard deviations. "
    "It still differs where no errors are made.",
    "Shift": "A genuine pair's score less its digital score, on average, in the matcher's units.",
}
_MORPH_TERMS = {
    "MMPMR": "Mated morph presentation match rate: the share of morphs that match every one of "
    "their contributors. Its intervals resample the morphs.",
}
_DETECTION_TERMS = {
    "Bona fide": "A direct capture of a genuine card.",
    "APCER": "Attack presentation classification error rate: the share of attacks that pass as "
    "bona fide.",
    "BPCER": "Bona fide presentation classification error rate: the share of bona fide captures "
    "that are called attacks.",
    "D-EER": "Detection equal error rate: the rate at which APCER and BPCER meet.",
    "DET": "Detection error trade-off: the two rates at every threshold.",
}


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.3g}%"


def rate_range(rate: float, interval: Interval) -> str:
    """Give an interval in words, as a bound where no error, or nothing else, was seen."""
    low, high = map(percent, interval)
    return {0.0: f"at most {high}", 1.0: f"at least {low}"}.get(rate, f"{low} to {high}")


def facet_title(facet: str) -> str:
    return _FACET_TITLES.get(facet, facet)


def terms(result: Evaluation | Detection) -> dict[str, str]:
    if isinstance(result, Detection):
        return _DETECTION_TERMS | _INTERVALS
    return _MATCHING_TERMS | (_MORPH_TERMS if result.mmpmr else {}) | _INTERVALS


def setting(result: Evaluation | Detection) -> str:
    origin = "real and simulated" if result.origin == "all" else result.origin
    data = f"on {origin} captures"
    protocol = f"by the protocol {result.protocol}"
    if isinstance(result, Detection):
        return f"Tested the detector {result.detector} {data}, {protocol}"
    names = [each.matcher for each in result.matchers]
    tested = f"the matcher{'s' * (len(names) > 1)} {', '.join(names)}"
    words = [f"Tested {tested} {data} against {result.against}", protocol]
    words += [f"template {result.template}"] * (result.template != "full")
    words += ["references as a card carries them"] * result.as_card
    words += [word for m in result.matchers if m.docface for word in m.docface.options.changes()]
    return ", ".join(words)


def counts(result: Evaluation | Detection) -> str:
    if isinstance(result, Detection):
        tested = f"Bona fide captures: {result.bona_fide:,}. Attacks: {result.attacks:,}."
    else:
        tested = f"Genuine pairs: {result.genuine:,}. Impostor pairs: {result.impostor:,}."
    unused = {
        "Test captures that could not be scored": result.failed,
        "Captures in review or rejected, so not used": result.not_accepted,
    }
    others = "".join(f" {which}: {count:,}." for which, count in unused.items() if count)
    return f"Test subjects: {result.subjects:,}. {tested}{others}"


def finding(result: Evaluation | Detection) -> str:
    """Say what was found, in the words that a paper's abstract would use."""
    simulated = {"simulated": "simulated ", "all": "real and simulated "}.get(result.origin, "")
    people = f"{simulated}captures of {result.subjects:,} people"
    if isinstance(result, Evaluation):
        return " ".join(_matching_finding(result, people))
    assert result.d_eer is not None and result.apcer is not None and result.bpcer is not None
    worst = f"attacks of its worst kind ({result.name})" if result.kinds[1:] else "the attacks"
    return (
        f"On {people}, the detector {result.detector} has an equal error rate of "
        f"{_rate(result.d_eer, result.intervals['d_eer'])}. At its own threshold it misses "
        f"{percent(result.apcer)} of {worst if result.apcer else 'the attacks'}, and calls "
        f"{percent(result.bpcer)} of the bona fide captures attacks."
    )


def _matching_finding(result: Evaluation, people: str) -> Iterator[str]:
    name, eer, digital = result.matcher, _rate(result.eer, result.intervals["eer"]), result.digital
    opening = f"On {people}, matched to their {result.against}, {name} has an equal error rate of"
    opening += f" {eer}"
    if digital:
        yield f"{opening}, against {_rate(digital.eer, digital.intervals['eer'])} before printing."
    else:
        yield f"{opening}."
    if result.d_prime is not None:
        before = digital and digital.d_prime
        gap = f"{result.d_prime:.2f} standard deviations above its impostor scores (d\N{PRIME})"
        yield f"Its genuine scores lie {gap}{f', against {before:.2f} before' if before else ''}."
    if hardest := _hardest_group(result):
        yield f"Printing and capture lower them most where {hardest}."
    ranked = sorted(result.matchers, key=lambda each: (each.eer, -(each.d_prime or 0)))
    if len(ranked) > 1:
        rates = ", ".join(f"{each.matcher} {percent(each.eer)}" for each in ranked)
        yield f"The matchers' equal error rates are: {rates}."
    for morphs in result.mmpmr:
        if morphs.by == "kind" and (printed := morphs.printed["0.01"]):
            was = morphs.digital["0.01"]
            yield (
                f"Of {morphs.morphs:,} printed pictures of the kind {morphs.name}, {name} matches "
                f"{percent(printed.value)} to every contributor at a false match rate of 1%"
                f"{f', against {percent(was.value)} before printing' if was else ''}."
            )


def _hardest_group(result: MatcherResult) -> str | None:
    """Only a device, a light or a printer whose whole interval lies below the mean shift."""
    found = [
        (group.shift.value, f"the {facet} is {group.name} ({group.subjects:,} people)")
        for facet in ("device", "lighting", "printer")
        for group in result.groups.get(facet, ())
        if result.shift and group.shift and group.shift.interval
        if group.subjects >= _FEWEST_TO_NAME
        if group.shift.interval[1] < min(0, result.shift.value)
    ]
    return min(found)[1] if found else None


def _rate(rate: float, interval: Interval) -> str:
    return f"{percent(rate)} ({rate_range(rate, interval)})"
