"""Lists the simple commands of a shell script, using tree-sitter's Bash grammar."""

import re
import time
from dataclasses import dataclass

lazy import tree_sitter
lazy import tree_sitter_bash

from mathvet.translation import gettext as _
from sandbox.runners.errors import UnsupportedTaskError

_PARSE_CPU_SECONDS = 0.5  # The parser takes quadratic time on some malformed scripts.
_CHUNK_BYTES = 128
_MAX_PIPE_COUNT = 2000  # An unterminated pipeline is reduced after the last chunk, where the timeout cannot stop it.
# The grammar's scanner serializes the open here-documents into a 1,024-byte buffer, and aborts if they overflow it.
_MAX_HEREDOC_STATE_BYTES, _HEREDOC_OVERHEAD_BYTES = 1000, 8
_HEREDOC_DELIMITER = re.compile(rb"""<<[-=]?\s*+('(?:\\[\s\S]|[^'\n])*+|"(?:\\[\s\S]|[^"\n])*+|(?:\\[\s\S]|\S)*+)""")
_WRAPPER_WORD = re.compile(r"\w+=.*|sudo|env|exec|time", re.DOTALL)
_OUTPUT_REDIRECT = re.compile(rb"\d*+&?>(?!&|>?\s*+/dev/null)")


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # unquoted; the first is the program's base name
    spans: tuple[tuple[int, int], ...]  # the byte range of each word in the script
    is_piped: bool  # whether it reads the previous command's output

    def __str__(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class Script:
    commands: tuple[Command, ...]
    writes_files: bool  # whether any output is redirected to a file


def parse_script(source: bytes) -> Script:
    commands, writes_files, nodes = [], False, [_parse_tree(source).root_node]
    while nodes:
        node = nodes.pop()
        if node.type == "command" and (command := _read_command(node, source)):
            commands.append(command)
        elif node.type == "file_redirect":
            writes_files |= bool(_OUTPUT_REDIRECT.match(source, node.start_byte))
        nodes += reversed(node.named_children)
    return Script(tuple(commands), writes_files)


def _parse_tree(source: bytes) -> tree_sitter.Tree:
    deadline = time.thread_time() + _PARSE_CPU_SECONDS

    def read_chunk(offset: int, _point: object) -> bytes:
        return source[offset : offset + _CHUNK_BYTES] if time.thread_time() < deadline else b""

    heredoc_bytes = sum(len(name) + _HEREDOC_OVERHEAD_BYTES for name in _HEREDOC_DELIMITER.findall(source))
    if heredoc_bytes <= _MAX_HEREDOC_STATE_BYTES and source.count(b"|") <= _MAX_PIPE_COUNT:
        tree = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(read_chunk)
        if time.thread_time() < deadline:
            return tree
    raise UnsupportedTaskError(_("A shell script of the task is too complex to analyze."))


def _read_command(node: tree_sitter.Node, source: bytes) -> Command | None:
    word_nodes = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    spans = [(word.start_byte, word.end_byte) for word in word_nodes]
    words = [re.sub(r"['\"]", "", source[start:end].decode(errors="replace")) for start, end in spans]
    first = next((index for index, word in enumerate(words) if not _WRAPPER_WORD.fullmatch(word)), None)
    if first is None:
        return None
    is_piped = source[max(node.start_byte - 80, 0) : node.start_byte].rstrip(b" \t\r\n\\")[-2:].count(b"|") == 1
    # The first span includes wrappers such as sudo, so that replacing the program removes them.
    return Command(
        (words[first].rpartition("/")[2], *words[first + 1 :]),
        ((spans[0][0], spans[first][1]), *spans[first + 1 :]),
        is_piped,
    )
