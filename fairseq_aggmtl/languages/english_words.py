"""The English words that the spelling rules of inflection get wrong."""


def _parse_rows(text: str) -> dict[str, tuple[str, ...]]:
    return {first: tuple(rest) for first, *rest in map(str.split, text.split(","))}


# The dictionary form, the past, and the participle if it differs from the past.
IRREGULAR_VERBS = _parse_rows(
    """arise arose arisen, awake awoke awoken, be was been, bear bore borne, beat beat beaten,
    become became become, begin began begun, bend bent, bet bet, bid bid, bind bound,
    bite bit bitten, bleed bled, blow blew blown, break broke broken, breed bred, bring brought,
    broadcast broadcast, build built, burst burst, buy bought, cast cast, catch caught,
    choose chose chosen, cling clung, come came come, cost cost, creep crept, cut cut, deal dealt,
    dig dug, do did done, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten,
    fall fell fallen, feed fed, feel felt, fight fought, find found, flee fled, fling flung,
    fly flew flown, forbid forbade forbidden, forecast forecast, foresee foresaw foreseen,
    forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got,
    give gave given, go went gone, grind ground, grow grew grown, hang hung, have had, hear heard,
    hide hid hidden, hit hit, hold held, hurt hurt, input input, keep kept, kneel knelt,
    know knew known, lay laid, lead led, leave left, lend lent, let let, light lit, lose lost,
    make made, mean meant, meet met, offset offset, output output, pay paid, prepay prepaid,
    put put, quit quit, read read, ride rode ridden, ring rang rung, rise rose risen, run ran run,
    say said, see saw seen, seek sought, sell sold, send sent, set set, sew sewed sewn,
    shake shook shaken, shed shed, shine shone, shoot shot, show showed shown, shrink shrank shrunk,
    shut shut, sing sang sung, sink sank sunk, sit sat, sleep slept, slide slid,
    speak spoke spoken, spend spent, spin spun, spit spat, split split, spread spread,
    spring sprang sprung, stand stood, steal stole stolen, stick stuck, sting stung,
    stink stank stunk, strike struck, strive strove striven, swear swore sworn, sweep swept,
    swell swelled swollen, swim swam swum, swing swung, take took taken, teach taught,
    tear tore torn, tell told, think thought, throw threw thrown, thrust thrust, wake woke woken,
    wear wore worn, weave wove woven, weep wept, win won, wind wound, write wrote written,
    mislead misled, mistake mistook mistaken, misunderstand misunderstood, outgrow outgrew outgrown,
    overcome overcame overcome, overhear overheard, override overrode overridden,
    oversee oversaw overseen, oversleep overslept, overtake overtook overtaken,
    overthrow overthrew overthrown, overwrite overwrote overwritten, rebuild rebuilt,
    redo redid redone, redraw redrew redrawn, remake remade, repay repaid, rerun reran rerun,
    resell resold, resend resent, reset reset, rewind rewound, rewrite rewrote rewritten,
    undergo underwent undergone, understand understood, undertake undertook undertaken,
    undo undid undone, uphold upheld, upset upset, withdraw withdrew withdrawn, withhold withheld,
    withstand withstood"""
)

IRREGULAR_PLURALS = {
    singular: plural
    for singular, (plural,) in _parse_rows(
        """child children, grandchild grandchildren, person people, salesperson salespeople,
        foot feet, tooth teeth, goose geese, mouse mice, louse lice, ox oxen, calf calves,
        elf elves, half halves, knife knives, leaf leaves, life lives, loaf loaves, scarf scarves,
        self selves, shelf shelves, bookshelf bookshelves, thief thieves, wife wives,
        housewife housewives, wolf wolves, echo echoes, hero heroes, potato potatoes,
        tomato tomatoes, veto vetoes, mosquito mosquitoes, volcano volcanoes, quiz quizzes,
        alumnus alumni, cactus cacti, fungus fungi, nucleus nuclei, radius radii, stimulus stimuli,
        corpus corpora, genus genera, bacterium bacteria, curriculum curricula, stratum strata,
        spectrum spectra, criterion criteria, phenomenon phenomena, larva larvae,
        vertebra vertebrae, appendix appendices, matrix matrices, vertex vertices, axis axes,
        stomach stomachs, epoch epochs, monarch monarchs, human humans, shaman shamans,
        talisman talismans"""
    ).items()
}

# Nouns whose plural is the singular, or that have none.
INVARIANT_NOUNS = frozenset(
    """advice aircraft baggage bacteria cash cattle clothing data deer equipment evidence feedback
    firmware fish furniture garbage hardware homework information knowledge luggage machinery mail
    malware media merchandise metadata middleware money music offspring personnel police research
    rice salmon samurai sheep software spacecraft staff sushi traffic weather yen""".split()
)

# Dictionary forms that look inflected. The rules already exclude -ss, -us, -is, -ics and -eed.
UNINFLECTED_WORDS = frozenset(
    """afterwards alas alias always as atlas backwards besides bias canvas chaos christmas clothes
    cosmos diabetes downstairs ethos forwards gas headquarters hers his indoors its lens measles
    news nowadays ours ourselves outdoors overseas pancreas perhaps series sometimes species
    thanks theirs themselves thermos towards upstairs whereas yes yours yourselves
    beloved crooked embed hatred hundred infrared kindred naked ragged rugged sacred seabed shred
    wicked wretched
    according amazing anything awning bearing beginning blessing boring building ceiling charming
    clothing coating darling dumpling during earring ending engineering evening everything exciting
    feeling handwriting heading housing icing interesting lightning marketing meaning meeting
    morning nothing offspring outstanding painting pudding railing rating setting sibling
    something stocking surprising training warning wedding willing wiring
    bit bore bound ground resent rose wound""".split()
)

# Inflected forms that those rules exclude.
EXCLUDED_PLURALS = frozenset(
    """alibis bikinis bureaus clinics comics critics emojis fabrics graphics gurus haikus kiwis
    lyrics mechanics menus metrics picnics plastics relics skis taxis topics tsunamis""".split()
)
EXCLUDED_PASTS = frozenset("agreed decreed disagreed freed guaranteed refereed".split())

# Verbs of several syllables that double their last consonant, which depends on the stress.
DOUBLING_VERBS = frozenset(
    """abhor acquit admit allot backup begin commit compel concur confer control debug defer deter
    dispel embed emit equip excel expel forbid forget format incur infer input kidnap occur offset
    omit output overlap patrol permit prefer program propel rebel recur refer regret remit repel
    rerun reset submit transfer transmit unpin unplug unwrap unzip upset""".split()
)
