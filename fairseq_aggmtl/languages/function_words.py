"""Model-written lists of frequent words, which tell English from other Latin-script languages."""

# Lowercase words that occur inside names.
NAME_PARTICLES = frozenset(
    "a an and at by da de del der du for in la le no of on the to van von".split()
)

ENGLISH_WORDS = frozenset(
    """about and are at be been but by can could did does for from had has have he her his how i if
    is it its just my not of on our she should that the their there they this to very was we were
    what when where which who why will with would you your""".split()
)

# Without the words that are also frequent in English or in romanized Japanese.
_WORDS_BY_LANGUAGE = {
    "French": """au aussi aux avec bien c'est ce ces cette d'un d'une dans de des dois du elle en
        est et fait il ils j'ai jamais je la le les leur lui mais mes moi nous par pas peut pour
        qu'elle qu'il que qui quoi s'il sans ses sont suis sur tout très tu un une vous à ça était
        été être""",
    "German": """aber als auch auf aus bitte das dass dein deine dem den der dich die dir ein eine
        einen er es für geht gibt habe haben hast hier ich ihn ihr ihre im immer ist kann kein keine
        mein meine mich mir mit muss nach nicht noch sehr sich sie sind und uns von vor wenn werde
        wie wir wird wurde zu zum zur""",
    "Spanish": """al como con cuando del el ella ellos esta estaba este estoy está están las lo los
        mis muy más para pero por puede puedo qué se si siempre sus tengo tiene todos una usted y
        él""",
    "Portuguese": "ao com dos ela ele eu muito não os um uma você é",
    "Italian": "che della di gli non più questo sono è",
    "Dutch": """aan dat deze dit een geen haar heb heeft het hij ik jij maar mijn naar niet om op
        uit van voor waar wat wil zijn""",
    "Swedish": "att av det ett för har inte jag med mig och på som vad är",
    "Indonesian": "adalah anda dan dengan ini itu saya tidak untuk yang",
    "Vietnamese": "của không là một người tôi và được",
}
FOREIGN_WORDS = frozenset(" ".join(_WORDS_BY_LANGUAGE.values()).split())
