"""Every command and its Python call, on a small and a larger dataset of drawn faces.

A Python call is timed in a new process, from before `import pcdata`.
"""

from benchmarks.measure import command, measure
from benchmarks.workspace import WORK, drawn_faces, scratch, simulated
from pcdata.store.store import Store


def steps(subjects):
    """Each verb with its arguments and options. All act on WORK/lab, in this order."""
    done, lab, faces = simulated(subjects, 1), WORK / "lab", drawn_faces(subjects)
    store = Store(done)
    photos = [store.source_path(source) for source in store.sources.all().values()]
    yield "doctor", [], {}
    yield "init", [WORK / "new"], {"originals": faces}
    yield "cards", [WORK / "new"], {}
    yield "pilot", [lab, photos[0]], {}
    yield "ingest", [lab, WORK / "photos"], {}
    yield "build", [lab], {}
    yield "status", [lab], {}
    yield "review", [lab], {}
    yield "accept", [lab, next(store.index.samples(status="accepted")).sample_id], {}
    yield "undo", [lab], {}
    yield "evaluate", [lab], {}
    yield "verify", [photos[0]], {"verifier": lab / "print/verifier.json"}
    yield (
        "rectify",
        [photos[0]],
        {"reference": store.artwork_path(store.sources[photos[0].stem].truth["card_id"])},
    )
    yield "simulate", [faces], {"rig": "office-laser", "count": 2, "seed": 1, "out": WORK / "out/s"}
    yield "calibrate", [lab], {"out": WORK / "out/rig.yaml"}
    yield "export", [lab], {"out": WORK / "out/release"}
    yield "fsck", [lab], {}
    yield "withdraw", [lab, "face-003"], {}


def reset(subjects):
    done, store = simulated(subjects, 1), Store(simulated(subjects, 1))
    scratch("new"), scratch("out").mkdir(), scratch("photos").mkdir(), scratch("lab", copy_of=done)
    for source in store.sources.all().values():  # a byte more, so that they count as new and real
        content = store.source_path(source).read_bytes()
        (WORK / "photos" / f"{source.sha256}.jpg").write_bytes(content + b"\0")


def through_cli(verb, arguments, options):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    return command(verb, *arguments, *flags, *["--yes"] * (verb == "withdraw"), allowed=(0, 1, 2))


def through_python(verb, arguments, options):
    words = [repr(str(value)) for value in arguments]
    words += [f"{k}={v if isinstance(v, int) else str(v)!r}" for k, v in options.items()]
    call = f"pcdata.{verb}({', '.join(words)})"
    return measure("-c", f"import pcdata\ntry: {call}\nexcept pcdata.PcdataError as e: print(e)")


if __name__ == "__main__":
    print("python alone ", min((measure("-c", "") for _ in range(5)), key=lambda c: c.wall_s))
    print("pcdata --help", min((command("--help") for _ in range(5)), key=lambda c: c.wall_s))
    for subjects in (15, 135):
        costs = []
        for way in (through_cli, through_python):
            reset(subjects)
            costs.append({step[0]: way(*step) for step in steps(subjects)})
        print(f"\n{subjects} subjects{'command line':>33}{'Python':>33}")
        for verb, cost in costs[0].items():
            print(
                f"{verb:10} {cost}   {costs[1][verb]}  {costs[1][verb].output.strip()}", flush=True
            )
