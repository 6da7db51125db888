"""The models that need no key: a small reader and a judge of claims, which run on this machine."""

import math
from typing import NamedTuple

from open_deep_research.core import pretrained
from open_deep_research.models.base import Message, Reply, Request

MODEL = "google/flan-t5-base"
MAX_INPUT_TOKENS = 1536
_DEFAULT_OUTPUT_TOKENS = 32
JUDGE = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
_MAX_JUDGE_TOKENS = 512
EXTRACTOR = "deepset/roberta-base-squad2"
_MAX_EXTRACTOR_TOKENS = 512
_MAX_ASKED_TOKENS = 96
_MAX_EXTRACT_TOKENS = 40


class EmbeddedModel:
    """Answers a short prompt in a few words. It cannot call tools, and reads only `MAX_INPUT_TOKENS` of a prompt."""

    model_id = "embedded"

    def complete(self, request: Request) -> Reply:
        # The activation that the model was trained with, as one operation instead of eight.
        loaded = pretrained.load(MODEL, "AutoModelForSeq2SeqLM", dense_act_fn="gelu_pytorch_tanh")
        import torch

        prompt = "\n\n".join(_text_of(message) for message in request.messages).encode(errors="replace").decode()
        with loaded.lock, torch.inference_mode():
            tokens = loaded.tokenizer(prompt).input_ids
            if len(tokens) > MAX_INPUT_TOKENS:
                # The question stands at one end or the other.
                tokens = tokens[: MAX_INPUT_TOKENS // 2] + tokens[-MAX_INPUT_TOKENS // 2 :]
            output = loaded.model.generate(
                torch.tensor([tokens]),
                max_new_tokens=request.max_tokens or _DEFAULT_OUTPUT_TOKENS,
                min_new_tokens=1,
                max_time=request.timeout,
                do_sample=False,
                output_logits=True,
                return_dict_in_generate=True,
            )
            written = output.sequences[0, 1:]
            steps = zip(output.logits, written, strict=True)
            log_probability = sum(float(logits[0].float().log_softmax(-1)[token]) for logits, token in steps)
            return Reply(
                text=loaded.tokenizer.decode(written, skip_special_tokens=True).strip(),
                input_tokens=len(tokens),
                output_tokens=len(written),
                confidence=math.exp(log_probability),
            )


class Inference(NamedTuple):
    """Probabilities that add up to 1."""

    entailment: float
    neutral: float
    contradiction: float


def infer(evidence: str, claim: str, judge: str = JUDGE) -> Inference | None:
    """Judge a claim by English evidence, whose end is cut to fit. Return None if the claim itself is too long."""
    loaded = pretrained.load(judge, "AutoModelForSequenceClassification")
    import torch

    evidence, claim = (text.encode(errors="replace").decode() for text in (evidence, claim))
    with loaded.lock, torch.inference_mode():
        if len(loaded.tokenizer(claim).input_ids) > _MAX_JUDGE_TOKENS // 2:
            return None
        pair = loaded.tokenizer(
            evidence, claim, truncation="only_first", max_length=_MAX_JUDGE_TOKENS, return_tensors="pt"
        )
        probabilities = loaded.model(**pair).logits[0].float().softmax(-1).tolist()
        return Inference(**{label: probabilities[index] for index, label in loaded.model.config.id2label.items()})


class Extract(NamedTuple):
    """The words of a text that are likeliest to answer a question."""

    text: str
    probability: float
    """That these words are the answer, against the text having none."""


def extract(question: str, text: str) -> Extract:
    """Read an English text, whose end is cut to fit, with a model that was trained to notice a missing answer."""
    loaded = pretrained.load(EXTRACTOR, "AutoModelForQuestionAnswering")
    import torch

    question, text = (part.encode(errors="replace").decode() for part in (question, text))
    with loaded.lock, torch.inference_mode():
        asked = loaded.tokenizer.encode(question, add_special_tokens=False)[-_MAX_ASKED_TOKENS:]
        pair = loaded.tokenizer(
            loaded.tokenizer.decode(asked),
            text,
            truncation="only_second",
            max_length=_MAX_EXTRACTOR_TOKENS,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = pair.pop("offset_mapping")[0]
        output = loaded.model(**pair)
        scores = output.start_logits[0, :, None].float() + output.end_logits[0, None, :].float()
        in_text = torch.tensor([part == 1 for part in pair.sequence_ids()])
        allowed = (in_text[:, None] & in_text[None, :]).triu().tril(_MAX_EXTRACT_TOKENS)
        first, last = divmod(int(scores.masked_fill(~allowed, -math.inf).argmax()), len(scores))
        # The first token stands for "no answer".
        probability = float((scores[first, last] - scores[0, 0]).sigmoid()) if allowed.any() else 0.0
        return Extract(text[offsets[first, 0] : offsets[last, 1]].strip(), probability)


def _text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
