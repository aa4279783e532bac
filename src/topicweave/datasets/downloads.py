"""Public corpora, which are downloaded once, verified by checksum and cached."""

import os
from pathlib import Path

import pooch
import requests

from topicweave.corpus.corpus import Corpus
from topicweave.io.files import PathLike
from topicweave.readers.corpus import read_corpus
from topicweave.text.tokenizer import Tokenizer
from topicweave.utils.messages import InputError

CONGRESS_FILE = "USCongress.csv.gz"
CONGRESS_URL = (
    f"https://raw.githubusercontent.com/cran/RTextTools/95f6a1b20bc214e15e3d631b093ada19254675e4/data/{CONGRESS_FILE}"
)
CONGRESS_SHA256 = "4a0967ae5367f330c95247737b5ee64314d48bee26c3c733a9b98f2b98bc2152"


def fetch_congress(
    *, cache: PathLike | None = None, url: str | None = None, tokenizer: Tokenizer | None = None
) -> Corpus:
    """Load the titles of 4,449 bills of the US Congress, each with one of 20 topic codes.

    John D. Wilkerson and E. Scott Adler compiled them, and the coders of their Congressional Bills Project
    assigned the codes. The file, of 215 kB, is that of the R package RTextTools (GPL-3).

    Parameters
    ----------
    cache : path, optional
        The cache directory. The default is ``TOPICWEAVE_CACHE`` if that is set, and otherwise the system's cache
        directory for topicweave. Once the file is cached, no network is needed.
    url : str, optional
        The URL of a mirror of the file, which must have the same checksum.
    tokenizer : Tokenizer, optional
        The settings for counting the titles.

    Returns
    -------
    Corpus
        Its ``metadata`` has ``cong`` (the Congress), ``billnum``, ``h_or_sen`` (the chamber) and ``major``
        (the topic code). ``Links.from_labels("major", corpus)`` links the bills that share a code.

    Raises
    ------
    InputError
        If the download fails, or the cache directory is not writable.
    """
    directory = Path(cache or os.environ.get("TOPICWEAVE_CACHE") or pooch.os_cache("topicweave")).expanduser()
    path = _fetch_cached_file(url or CONGRESS_URL, CONGRESS_SHA256, directory / CONGRESS_FILE)
    return read_corpus(path, text="text", id="ID", tokenizer=tokenizer)


def _fetch_cached_file(url: str, sha256: str, path: Path) -> str:
    try:
        # Pooch would keep a damaged copy if the download of its replacement failed.
        if path.is_file() and pooch.file_hash(str(path)) != sha256:
            path.unlink(missing_ok=True)
        return pooch.retrieve(url, sha256, path.name, path.parent, downloader=pooch.HTTPDownloader())
    # RequestException must be handled first: it is an OSError, and some of its subclasses are ValueErrors.
    except requests.RequestException as error:
        cause = _describe_request_error(error)
    except ValueError:
        cause = "the downloaded file has the wrong checksum"
    except OSError as error:
        cause = error.strerror or "permission denied"
        raise InputError(f"Cannot write {path.name} to {path.parent}: {cause}. Set another `cache`.") from None
    raise InputError(f"Could not download {url}: {cause}. Retry, set `url` to a mirror, or copy the file to {path}.")


def _describe_request_error(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server returned {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the download was truncated"
    if isinstance(error, ValueError):
        return "it is not an http or https URL"
    return "the connection failed"
