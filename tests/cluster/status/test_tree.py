from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.status.lines import Tone
from kubectl_lws.cluster.status.summary import summarise
from kubectl_lws.cluster.status.tree import tree
from tests.cluster.snapshots import applied, broken, lws, rolled_out, snapshot, starting, version


def tones(record, *lives, message=""):
    lines = tree(summarise(snapshot(*lives), record), message)
    return {line.text.lstrip("│├└─ "): line.tone for line in lines if line.tone is not Tone.PLAIN}


def test_colours_follow_the_facts_and_not_the_words():
    dset = version("a", 1, 1)
    assert tones(applied(dset), *rolled_out(dset), message="Failed BackOff") == {
        "test/llm: Available": Tone.GOOD,
        "llm-0-prefill-0: Ready": Tone.GOOD,
        "llm-0-decode-0: Ready": Tone.GOOD,
    }
    lives = lws(dset, "prefill", [starting(dset)]), lws(dset, "decode", [broken(dset, "ErrImagePull")])
    assert tones(applied(dset), *lives, message="waiting") == {
        "test/llm: Progressing (RolloutInProgress)": Tone.WAITING,
        "waiting": Tone.BAD,
        "llm-0-decode-0: has server in ErrImagePull": Tone.BAD,
    }
    assert tones(applied(dset, ending=Phase.FAILED)) == {"test/llm: Progressing (RolloutFailed)": Tone.BAD}
