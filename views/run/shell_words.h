#pragma once

#include <QStringList>

namespace graphstep {

/// Splits as a POSIX shell does, with quotes and backslashes, but expands only a leading `~/`. Throws
/// `InputError` for an open quote, and for a pipe or a redirection, which would need a real shell.
/// Words for a host keep their `~`.
QStringList split_shell_words(const QString& line, bool for_host = false);
/// What `split_shell_words` turns back into `words`.
QString join_shell_words(const QStringList& words);
/// With the home folder for a leading `~`.
QString with_home(const QString& path);

}  // namespace graphstep
