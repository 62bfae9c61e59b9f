"""Finds the copies of a question among a run's instances, so that intervals count them once."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable

from holieval.core.conversation import script_of
from holieval.core.instance import Instance
from holieval.core.plain import to_plain
from holieval.core.tools import task_of
from holieval.stats.clusters import ClusterMember, clusters_of_copies


class Clusters:
    """The cluster of each of some instances: the one that its scenario gave it, joined with those of its copies."""

    def __init__(self, instances: Iterable[Instance]) -> None:
        self._of_copies = clusters_of_copies(_questions(instances))

    def of(self, instance: Instance) -> str | None:
        """The cluster of an instance or of a variant of it. It is None for one that stands alone."""
        return self._of_copies.get(_key(instance)) or _own_cluster(instance)


def count_copies(instances: Iterable[Instance]) -> int:
    """The number of instances that repeat another."""
    questions = _questions(instances)
    return len(questions) - len({question.content for question in questions})


def _questions(instances: Iterable[Instance]) -> list[ClusterMember]:
    originals = {_key(each): each for each in instances if not each.perturbation}
    texts = {key: _spaced(each.input.text).casefold() for key, each in originals.items()}
    counts = Counter(texts.values())
    # The text alone tells most questions apart.
    return [
        ClusterMember(key, _own_cluster(each), (texts[key], _beside_text(each) if counts[texts[key]] > 1 else None))
        for key, each in originals.items()
    ]


def _key(instance: Instance) -> str:
    return instance.key or f"{instance.split}/{instance.id}"


def _own_cluster(instance: Instance) -> str | None:
    return None if instance.cluster is None else str(instance.cluster)


def _beside_text(instance: Instance) -> Hashable:
    """A value that is equal for instances with the same dialogue and answers, whatever their spacing or order."""
    references = sorted((_spaced(each.output.text), each.is_correct) for each in instance.references)
    dialogue = [instance.input.messages, script_of(instance), task_of(instance)]
    said = json.dumps(to_plain(dialogue), sort_keys=True) if any(dialogue) else ""
    return said, *references


def _spaced(text: str) -> str:
    return " ".join(text.split())
