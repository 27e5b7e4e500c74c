"""Errors whose message is written for the user: the file, the cause and the way out."""


class InputError(Exception):
    """Something the user supplied can't be used. The message is safe to show them."""


class UnsupportedImage(InputError):
    """A file can't be read as one 2D image."""


class NoImage(UnsupportedImage):
    """A file is something else altogether, such as a report or a viewer program on a disc."""


class Unrecognised(NoImage):
    """A file is of no format that we know, which one that has lost its first bytes is too."""


class Volume(UnsupportedImage):
    """A file is a tomosynthesis volume, and not one of a study's 2D views."""


class Interrupted(InputError):
    """Reading a file was stopped from outside, so nothing is known about the file."""


class NotAssessable(InputError):
    """An image was read, but it is nothing that the model can judge."""


class BadDataset(InputError):
    """A dataset folder breaks the documented format."""


class BadBundle(InputError):
    """A model bundle is missing, damaged or of a newer format."""


def damaged(name: str) -> UnsupportedImage:
    return UnsupportedImage(f"{name} is damaged or cut short, and can't be decoded. Export or copy it again.")
