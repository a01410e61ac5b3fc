#include "views/run/shell_words.h"

#include <QDir>
#include <QRegularExpression>

#include "core/base/error.h"

namespace graphstep {
namespace {

/// Reads the word that begins at `at`, and leaves `at` behind it.
QString read_shell_word(const QString& line, qsizetype& at) {
    QString word;
    QChar quote;
    for (; at < line.size() && (!quote.isNull() || !line[at].isSpace()); ++at) {
        const QChar letter = line[at];
        if (letter == '\\' && at + 1 < line.size() &&
            (quote.isNull() || (quote == '"' && QStringView(u"\"\\$`").contains(line[at + 1])))) {
            word += line[++at];
        } else if (quote.isNull() && (letter == '"' || letter == '\'')) {
            quote = letter;
        } else if (!quote.isNull() && letter == quote) {
            quote = {};
        } else if (quote.isNull() && QStringView(u"|&;<>").contains(letter)) {
            throw InputError("no shell is run, so {} does nothing here; quote it to pass it on as it is",
                             letter.toLatin1());
        } else {
            word += letter;
        }
    }
    if (!quote.isNull()) {
        throw InputError("a {} is not closed", quote.toLatin1());
    }
    return word;
}

}  // namespace

QStringList split_shell_words(const QString& line, bool for_host) {
    QStringList words;
    for (qsizetype at = 0; at < line.size(); ++at) {
        if (!line[at].isSpace()) {
            const bool from_home = line[at] == '~' && !for_host;
            const QString word = read_shell_word(line, at);
            words.append(from_home ? with_home(word) : word);
        }
    }
    return words;
}

QString join_shell_words(const QStringList& words) {
    static const QRegularExpression harmless(R"(\A[\w@%+=:,./-]+\z)");
    QStringList quoted;
    for (QString word : words) {
        quoted.append(harmless.match(word).hasMatch() ? word : "'" + word.replace("'", R"('\'')") + "'");
    }
    return quoted.join(' ');
}

QString with_home(const QString& path) {
    return path == "~" || path.startsWith("~/") ? QDir::homePath() + path.mid(1) : path;
}

}  // namespace graphstep
