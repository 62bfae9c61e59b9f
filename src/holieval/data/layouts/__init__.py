"""What a table's columns and cells mean: from the rows of a user's file to instances.

These are read with no arguments.

- A right answer and wrong ones, in columns or a list (GPQA, SciQ, TruthfulQA, Gimkit): choices, shuffled.
- Choices and a letter, text or number (ARC, AGIEval, HellaSwag, MedQA, MedMCQA, C-Eval, Inspect, Kahoot, Quizizz):
  choices, in the file's order; shuffled if ten or more answers all repeat the first choice's text.
- Choices that are marked right or wrong (BIG-bench's `target_scores`, TruthfulQA's `mc1_targets`, `{"text": ...,
  "correct": true}`): choices; shuffled if the first is always right.
- No header: a question, its choices and a letter (MMLU's CSV): choices.
- Lettered lines, then `ANSWER: B`, in a `.txt` file (Moodle's Aiken): choices.
- Several questions under a passage (SQuAD, RACE): a row for each, after its passage.
- `messages` or `conversations` (OpenAI's chat files, ShareGPT): the last turn is the answer.
- Turns and an answer's column (OpenAI Evals' `input` and `ideal`): the turns are the question.
- `instruction`, `input`, `output`; a `task_prefix` (Alpaca, Dolly, BIG-bench): the instruction goes before the
  question.
- `inputs` and `outputs` (LangSmith, MLflow): their fields are the columns.
- A reference beside some model's output (DeepEval, Ragas): the reference is the answer, and the contexts go before the
  question.
- `premise` and `hypothesis`; `sentence1` and `sentence2` (GLUE): one text, with each part under its name.

A shuffle depends on the question and on `shuffle_seed=`, which is 0 unless given. Giving it shuffles any choices, and
`keep_order=true` shuffles none. "None of the above" comes last, and a row with a choice such as "Both A and B" keeps
its order.

A chat model gets a file's system prompt and earlier turns as turns, and a base model gets them as one text.

A file is refused, with the cause, if it holds another tool's checks (promptfoo's assertions other than `equals`, unit
tests, rubrics), calls of tools, or images, or if a column that is not used seems to hold the choices or a part of the
question. The message gives the argument that settles it, where one can.
"""
