r"""Finds the answer in a model's reply, and compares it with the right one. `reader.grade` is the way in.

Thoughts, offers of more help, and questions that the model goes on to set itself are left out first. Of a reply longer
than 16,000 characters, the first 4,000 and the last 12,000 are read. Then the last statement of an answer counts.
`answer_rule` in results.jsonl names the rule that found it:

- `stated`: `Answer: X`, `The answer is X` or `X is the answer`, also in a table, and in some 25 languages.
- `box`, `tag`, `json`, `hashes`: `\boxed{X}`, `<answer>X</answer>`, `{"answer": "X"}`, `#### X`.
- `chosen`, `revised`: `I would go with X`; `Wait, it is X`.

A reply that states nothing is read by its shape:

- `bare`, `choice_text`: the whole reply.
- `last_line`, `first_line`, `list`, `bold`: what stands alone on such a line, or in bold.
- `restated`: yes or no, where the reply repeats the question as a statement, with or without a negation.
- `affirmed`, `elimination`, `mention`: the choice that is called correct, that is left when the others are rejected, or
  that is named last.
- `last_number`, `last_formula`: the last one, passing over numbers that only repeat the question.
- `conclusion`, `sentence`, `prose`: for text: the closing sentence, the one that answers directly, or all that the
  reply asserts.

What a reply negates, doubts, supposes or takes back is not its answer, nor is `X` in `X is not the capital` where the
capital was asked for. A hedge such as `A or C` is wrong. Working that the token limit cut off holds no answer. The
word lists are model-written. They know simple negations and hedges in some 15 languages, and suppositions only in
English.

The kind of answer decides how it is compared:

- Under `letter` and `label`, an answer is right if it names one choice, by its letter or its text, and that one is
  right.
- Under `letters`, it is right if it names all the right choices and no other.
- Under `number`, it is right if it has the same value. Separators, units, fractions and English number words are read.
  `60%` is both 60 and 0.6, `5 million` is also 5 if the question speaks of millions, and a fraction equals its rounding
  to three places or more. `3x` is 3 only if the question asks for a factor.
- Under `math`, it is right if math-verify finds it equivalent. A comparison that takes over 10 seconds counts as wrong.
- Under `text`, it is right if it holds a right answer's words in a row, or two thirds of those that are not in the
  question. Numbers, and letters as in `Vitamin A`, must all be there. Yes and no are read as labels, and a
  fraction or a calculation by its value. The order in `(1, 2)` counts, as do the brackets of an interval, and case
  where it tells `Co` from `CO`.
- Under `exact`, it is right if it has the same words and signs in the same order.

A reference may be a worked solution that ends in `#### 5`, `The answer is 5.` or a box. Of several references, any will
do.

`Paris, Lyon` is a hedge and `Paris, France` is not, since the rules know countries and states. If the question asks
where, or is not in English letters, both are addresses. Once a sentence has answered directly, a name that
is only compared with that answer, or is the subject of another remark, does not count. The rules accept a right answer
that prose mentions in any other way, and do not know that Bombay is Mumbai. A judge gets these cases.

Of code, the last block that really defines the function is run, with the imports and helpers of other blocks. Drafts, a
quoted stub, tests and demonstrations are left out. A bare function body also counts, and fences are not needed.
"""
