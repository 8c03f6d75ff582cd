"""The state of a pair of ids. A fit takes the first afresh from its input, and the others outlive it."""

EXPORTED = 0
SAME, UNLINKED, DISTINCT = 1, 2, 7  # a person linked it, took its link back, or said that it is not the same
CARRIED = 3  # it came with an added ticket, or stands for links to a purged one
STAND_IN = 4  # it holds a problem together while the case that joined it is away
FORGOTTEN = 5  # a person took back one of REJECTED
MENTIONED = 6  # a comment of the record makes it, for as long as that is there

# A new state replaces a weaker one. What a person does replaces any.
STRENGTHS = {
    FORGOTTEN: 0,
    STAND_IN: 1,
    MENTIONED: 2,
    CARRIED: 3,
    EXPORTED: 4,
    SAME: 5,
    UNLINKED: 5,
    DISTINCT: 5,
}
STANDING = (EXPORTED, SAME, CARRIED, STAND_IN, MENTIONED)  # the pairs that are linked
REJECTED = (UNLINKED, DISTINCT)
BY_PEOPLE = (SAME, *REJECTED, FORGOTTEN)
