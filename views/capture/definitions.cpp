#include "views/capture/definitions.h"

#include <QFile>
#include <QFileInfo>
#include <QRegularExpression>

namespace graphstep {
namespace {

constexpr qint64 most_source_read = 1'000'000;

/// `parameters` begins after the opening bracket, and may run on past the closing one.
bool needs_arguments(QStringView parameters) {
    int depth = 0;
    bool is_optional = false;
    bool is_named = false;
    for (const QChar letter : parameters) {
        if (depth == 0 && (letter == ',' || letter == ')')) {
            if ((is_named && !is_optional) || letter == ')') {
                return is_named && !is_optional;
            }
            is_optional = is_named = false;
        }
        depth += QStringView(u"([{").contains(letter) ? 1 : QStringView(u")]}").contains(letter) ? -1 : 0;
        is_optional = is_optional || (depth == 0 && (letter == '=' || letter == '*'));
        is_named = is_named || letter.isLetter();
    }
    return true;
}

}  // namespace

QList<Definition> definitions_in(const QString& path) {
    static const QRegularExpression strings_and_comments(
        R"re("""[\s\S]*?"""|'''[\s\S]*?'''|"[^"\n]*"|'[^'\n]*'|#[^\n]*)re");
    static const QRegularExpression heading(
        R"(^(def|class) +([^\W_]\w*) *\()",
        QRegularExpression::MultilineOption | QRegularExpression::UseUnicodePropertiesOption);
    static const QRegularExpression word(R"(\w+)", QRegularExpression::UseUnicodePropertiesOption);
    static const QRegularExpression module_base(
        R"((Module|Sequential|Model|Layer|Net|Block|Transformer)\w*\z)");
    QFile file(path);
    QString source = QFileInfo(path).isFile() && file.open(QIODevice::ReadOnly)
                         ? QString::fromUtf8(file.read(most_source_read))
                         : QString();
    source.replace(strings_and_comments, "0");

    QList<Definition> found;
    for (const QRegularExpressionMatch& match : heading.globalMatch(source)) {
        const QStringView rest = QStringView(source).sliced(match.capturedEnd());
        const bool is_class = match.captured(1) == "class";
        bool is_wanted = !is_class && !needs_arguments(rest);
        for (const QRegularExpressionMatch& base :
             word.globalMatchView(rest.left(is_class ? rest.indexOf(')') : 0))) {
            is_wanted = is_wanted || module_base.match(base.captured()).hasMatch() ||
                        std::ranges::count(found, base.captured(), &Definition::name) > 0;
        }
        if (is_wanted) {
            found.insert(match.captured(2) == "make" ? 0 : found.size(), {match.captured(2), is_class});
        }
    }
    return found;
}

}  // namespace graphstep
