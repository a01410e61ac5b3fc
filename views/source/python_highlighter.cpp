#include "views/source/python_highlighter.h"

#include <QRegularExpression>

#include <array>

#include "views/theme/theme.h"

namespace graphstep {

// Line by line, because an excerpt may begin inside a docstring.
void PythonHighlighter::highlightBlock(const QString& text) {
    static const QRegularExpression token(
        R"re((#.*)|("""(?:.*?"""|.*)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|)re"
        R"re(\b(and|as|assert|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|)re"
        R"re(nonlocal|not|or|pass|raise|return|try|while|with|yield|None|True|False)\b|\b(\d[\d_.]*(?:e-?\d+)?))re");
    static constexpr std::array by_group{&Colors::faint, &Colors::good, &Colors::accent, &Colors::warning};
    for (const QRegularExpressionMatch& match : token.globalMatch(text)) {
        setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                  colors().*by_group.at(match.lastCapturedIndex() - 1));
    }
}

}  // namespace graphstep
