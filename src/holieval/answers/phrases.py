"""The wordings that the reader knows, as parts of regular expressions. The lists are model-written."""

ANSWER_NOUN = (
    r"answers?|ans|respuesta|r[ée]ponse|antwort|risposta|resposta|antwoord|svar(?:et)?|odpowiedź|odpověď|răspuns(?:ul)?"
    r"|ответ|відповідь|cevap|yanıt|jawaban(?:nya)?|jawapan|jibu|đáp án|câu trả lời|απάντηση|vastaus|válasz|sagot"
    r"|الإجابة|الاجابة|الجواب|پاسخ|جواب|התשובה|תשובה|उत्तर|जवाब|উত্তর|பதில்|సమాధానం"
)
UNSPACED_ANSWER_NOUN = r"答案|正解|答え|回答|解答|答|정답|답변|답|คำตอบ|คําตอบ"
# These nouns give an answer only with a word such as "correct" or "final" before them.
CHOICE_NOUN = r"options?|choices?|letters?|one|response|result|solution|value|label|statements?|verdict|selection"
FINAL = r"final|correct|right|best|closest|my|most (?:likely|accurate|appropriate|plausible|suitable)"
FIELD = r"label|sentiment|category|class|classification|verdict|prediction|choice|result|conclusion|output"
AFTER_NOUN = (
    r"final[e]?|correct[ae]|correta|corretta|giusta|esatta|définitive|akhir|yang benar|đúng|cuối cùng|corect"
    r"|الصحيحة|النهائية|الصحيح|הנכונה|choices?|options?|letters?|here|therefore|then|thus"
    r"|(?:to|for) (?:the|this|your|that) (?:\w+ )?(?:question|problem|puzzle|riddle)"
)
IS = (
    r"is|are|(?:would|should|must|will|has to) be|(?:seems|appears) to be|remains|becomes|es|sería|est|serait|ist"
    r"|lautet|è|é|är|er|to|je|este|adalah|ialah|ni|là|είναι|on|هي|هو|היא|है"
)
UNSPACED_IS = r"应该是|应该选|应为|应选|就是|是|为|為|选|選|は|은|는|คือ"
CHOOSING = (
    r"(?:i|we)(?:'d|'ll| would| will| must|'m| am)? (?:choose|pick|select|go with|going with|say|settle on|opt for)"
)
REVISING = (
    r"wait|actually|on second thoughts?|on reflection|correction|sorry|oops|scratch that|i mean|my mistake|in fact"
    r"|i was wrong|that(?:'s| is| was) (?:wrong|incorrect|not right|a mistake)"
)
RETRACTING = (
    r"no,? wait|wait,? no|no, sorry|scratch that|on second thoughts?|on reflection|my mistake|i was wrong"
    r"|i made (?:a mistake|an error)|let me correct (?:that|myself)|i change my (?:mind|answer)"
    r"|wait,? that(?:'s| is) (?:wrong|incorrect|not right)|(?:(?<=[.!?] )|(?<=\n))actually,? no(?=[,.:!])"
)
FILLER = (
    r"therefore|thus|then|clearly|probably|likely|most likely|definitely|certainly|actually|indeed|simply|obviously"
    r"|really|in fact|of course|still|just|exactly|approximately|about|roughly|around|equal to|as follows|that"
)
OR = r"or|and/or|ou|oder|o|или|або|veya|atau|hoặc|lub|أو|या"
UNSPACED_OR = r"或者|或|还是|または|か|또는|혹은"
AND = r"and|und|et|y|e|и|ve|dan|và"
UNSPACED_AND = r"和|与|及|と"
MAYBE = r"maybe|perhaps|possibly|alternatively"
# A point or an interval, such as `(1, -2)` or `[0, 1/2)`.
TUPLE = r"[\[(] ?[-+−]?[\d./]{1,20}(?: ?, ?[-+−]?[\d./]{1,20}){1,9} ?[\])]"
NOT = (
    r"not(?! only)|cannot|neither|nor|nicht|keine?|pas|no es|não|non è|niet|inte|ikke"
    r"|nie jest|bukan|không phải|не|ليست?"
)
UNSPACED_NOT = r"不是(?![,。!])|并非|ไม่ใช่"
# A verb with its negation, which denies something of the subject before it.
IS_NOT = (
    r"\b(?:is|are|was|were|does|do|did)(?:n't| (?:\w+ly )?(?:not(?! only)|never|no longer))\b|\bnever\b"
    r"|\b(?:ist (?:nicht|keine?)|n'est pas|no es|não é|non è|is niet|nie jest|не является)\b|不是(?![,。!])"
)
# What follows these is only compared with the answer.
COMPARING = (
    r"(?<!more )(?<!less )(?<!other )than|followed by|ahead of|compared (?:to|with)|despite|in spite of"
    r"|near|close to|next to|(?:north|south|east|west){1,2} of|(?:km|kilomet\w+|miles) from"
    r"|(?:inspired|influenced) by|replac(?:ed|ing)|surpass(?:ed|ing)"
)
# These follow what they negate.
TRAILING_NOT = r"(?:では|じゃ)(?:ありません|ない|なく)|아닙니다|아니다|아니라|değil(?:dir)?|नहीं"

# What comes before a statement that its writer does not stand by: "if so, the answer is", "some think the answer is".
SUPPOSING = (
    r"if|unless|suppose|supposing|whether|otherwise|had (?:it|the|we|you)|at first|initially|(?:i|we) originally"
    r"|(?:might|may|could|would) (?:\w+ )?(?:think|say|guess|assume|believe|expect|argue|conclude|suggest)"
    r"|(?:many|some|people|others|students) (?:\w+ ){0,2}?(?:think|say|guess|assume|believe|claim|argue)"
    r"|(?:i|we) doubt|(?:hard|difficult|impossible) to say|(?:myth|false|untrue) that"
    r"|(?:don't|do not) (?:think|believe)|(?:going|about) to say|thought|tempt\w+|mistakenly|wrongly|incorrectly"
)
DISOWNING = (
    r"wrong|incorrect|tempting|common|naive|obvious|intuitive|initial|first|previous|earlier|other|another|popular"
    r"|alternative|your|their|student's|draft"
    r"|original|worst|least likely|long(?:er)?|possible|second[- ]best|next[- ]best"
)
# What is said of a candidate to reject it.
REJECTED = (
    r"incorrect|wrong|mistaken?|misconception|distractor|trap|tempting|red herring|ruled out|eliminated|excluded"
    r"|(?:not|n't) (?:be )?(?:quite )?(?:correct|right|it\b|the (?:\w+ )?(?:answer|one|case)|fit|work|apply|match|hold)"
    r"|comes? to mind|came to mind|(?:common|first|initial|popular|natural|plausible|obvious) (?:guess|thought|error)"
    r"|(?:popular|common) (?:choice|answer)|(?:seems|looks|sounds) plausible|near miss"
    r"|(?:a|one) (?:\w+ )?(?:candidate|possibility)|(?:is|are|was|does)(?: not|n't)(?=\.?$)"
    r"|nicht (?:richtig|korrekt)|(?:pas|no es|não é|non è) corre[ct]+[aoe]?"
    r"|falsch|incorrect[aoe]|incorret[ao]|errad[ao]|sbagliat[ao]|не(?:верн|правильн)\w+"
)
UNSPACED_REJECTED = r"错误|不是?正确|不对|誤り|間違い|틀렸|오답|[✗✘❌]"
CONTRAST = r"but|however|yet|though|although|whereas|sondern|aber|mais|sino|pero|mas|но|而是|但是"
OFFER = (
    r"let me know|feel free|(?:i )?hope (?:this|that|it) helps|would you like|do you want|want me to|shall i"
    r"|if you(?:'d| would)? (?:have|need|want|like)|is there anything|happy to help|please (?:let|ask)"
    r"|i can also|confidence ?:"
)
NO_ANSWER = r"(?:it )?can(?:not|'t) be determined|undetermined|unknown|n/a|(?:not enough|insufficient) information"
DECLINING = (
    r"i (?:really )?(?:don't|do not) know|i(?:'m| am) (?:not sure|unsure|unable|not able)|no idea"
    r"|i (?:can't|cannot|couldn't|could not|won't) (?:help|answer|determine|say|tell|find|provide)"
)
