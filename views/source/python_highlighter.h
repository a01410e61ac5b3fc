#pragma once

#include <QSyntaxHighlighter>

namespace graphstep {

class PythonHighlighter : public QSyntaxHighlighter {
public:
    using QSyntaxHighlighter::QSyntaxHighlighter;

protected:
    void highlightBlock(const QString& text) override;
};

}  // namespace graphstep
