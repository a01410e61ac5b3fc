#include "views/source/variable_hover.h"

#include <QRegularExpression>
#include <QToolTip>

#include "core/trace/describe.h"
#include "views/theme/widgets.h"
#include "views/values/figures.h"

namespace graphstep {

QString name_at(const QString& line, qsizetype column) {
    static const QRegularExpression dotted(R"([^\W\d]\w*(?:\.[^\W\d]\w*)*)",
                                           QRegularExpression::UseUnicodePropertiesOption);
    for (const QRegularExpressionMatch& name : dotted.globalMatch(line)) {
        if (name.capturedStart() <= column && column <= name.capturedEnd()) {
            return name.captured().left(name.captured().indexOf('.', column - name.capturedStart()));
        }
    }
    return {};
}

bool show_variable_tooltip(Session& session, const QString& name, QWidget* over, QPoint screen_position) {
    const Document& document = *session.document();
    const std::optional<TensorAt> found =
        session.node() == no_id ? std::nullopt
                                : document.variables->find(name.toStdString(), session.op(), session.frame());
    if (!found) {
        return false;
    }
    const QString heading = name + ": " + qt(tensor_text(document.run().tensors[found->tensor]));
    QToolTip::showText(screen_position, tooltip(heading), over);
    session.playback().request(
        WatchRequest{{{session.playback().replay(), found->position, found->tensor}}}, over,
        [heading, over, screen_position](const auto& answer) {
            if (QToolTip::text() != tooltip(heading) || answer.result.empty() ||
                answer.result.front().error) {
                return;
            }
            const TensorStatistics& statistics = answer.result.front().statistics;
            const auto texts = figure_texts(statistics);
            QStringList figures;
            for (std::size_t index = 0; index < texts.size(); ++index) {
                figures.append(QString("%1 %2").arg(figure_names.at(index), texts.at(index)));
            }
            QToolTip::showText(screen_position,
                               tooltip(heading + (statistics.elements() == 1
                                                      ? " = " + qt(statistics.worst_text)
                                                      : "\n" + figures.first(2).join(", ") + "\n" +
                                                            figures.sliced(2, nan_figure - 2).join(", ") +
                                                            "\n" + figures.sliced(nan_figure).join(", "))),
                               over);
        });
    return true;
}

}  // namespace graphstep
