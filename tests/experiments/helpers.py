from fairseq_aggmtl.multitask.direction import Direction
from tests import toy

JA_EN, EN_JA = Direction("ja", "en"), Direction("en", "ja")
TEST_ROWS = {"en": toy.SPLITS["test"][:18], "zh": toy.SPLITS["test"][18:]}
