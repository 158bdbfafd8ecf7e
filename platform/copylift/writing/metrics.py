"""ROUGE, BLEU and the use of keywords. Each Chinese character counts as a word."""

import re
from collections.abc import Sequence
from statistics import fmean

from copylift.checks.title_words import CHINESE, Title

_WORD = re.compile(rf"[{CHINESE}]|[^\W_{CHINESE}]+")
ROUGES = ("rouge1", "rouge2", "rougeL")


class _Words:
    """rouge-score's own tokenizer drops all but ASCII. On ASCII, this one gives the same words."""

    def tokenize(self, text: str) -> list[str]:
        return _WORD.findall(text.lower())


def rouge_each(texts: Sequence[str], references: Sequence[str]) -> dict[str, list[float]]:
    """Such as `rougeL_f1` and `rouge2_recall`, for each text."""
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(ROUGES, tokenizer=_Words())
    scores = [scorer.score(reference, text) for text, reference in zip(texts, references, strict=True)]
    return {
        f"{name}_{label}": [getattr(score[name], part) for score in scores]
        for name in ROUGES
        for label, part in (("f1", "fmeasure"), ("recall", "recall"))
    }


def rouge(texts: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    return {name: fmean(scores) for name, scores in rouge_each(texts, references).items()}


def bleu(texts: Sequence[str], references: Sequence[str], order: int) -> float:
    """Over the corpus, as a fraction."""
    from sacrebleu.metrics.bleu import BLEU

    metric = BLEU(lowercase=True, tokenize="zh", max_ngram_order=order, force=True)
    return float(metric.corpus_score(texts, [references]).score) / 100


def back_bleu(texts: Sequence[str], training_texts: Sequence[str]) -> float:
    """The mean BLEU-2 of a training text, with all the written texts as references. It measures variety."""
    from sacrebleu.metrics.bleu import BLEU

    references = [[text] for text in texts]
    metric = BLEU(lowercase=True, tokenize="zh", max_ngram_order=2, force=True, references=references)
    return fmean(metric.corpus_score([text], None).score for text in training_texts) / 100


def unused(keywords: Sequence[str], text: str) -> list[str]:
    whole = Title(text)
    return [keyword for keyword in keywords if not whole.says(keyword)]


def share_used(keywords: Sequence[Sequence[str]], texts: Sequence[str]) -> float:
    missed = sum(len(unused(own, text)) for own, text in zip(keywords, texts, strict=True))
    return 1 - missed / sum(map(len, keywords))
