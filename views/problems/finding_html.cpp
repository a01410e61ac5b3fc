#include "views/problems/finding_html.h"

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

QString link(const QString& target, const QString& content) {
    return "<a style='text-decoration:none' href='" + target + "'>" + content + "</a>";
}

QString muted(const QString& content) {
    return "<span style='color:" + colors().muted.name() + "'>" + content + "</span>";
}

QString block(const QString& content) {
    return "<p style='margin:0 0 7px 0; white-space:pre-wrap'>" + content + "</p>";
}

QString stack_html(const std::vector<Frame>& stack, bool with_library_frames) {
    QStringList lines;
    int folded = 0;
    const auto flush = [&] {
        if (folded > 0) {
            lines.append(
                link("unfold:", muted(html("▸ " + count_text(std::exchange(folded, 0), "library frame")))));
        }
    };
    for (int index = static_cast<int>(stack.size()) - 1; index >= 0; --index) {
        if (stack[index].library && !with_library_frames) {
            ++folded;
        } else {
            flush();
            lines.append(link(QString("frame:%1").arg(index), html(stack[index].short_location())) +
                         muted(" in " + html(stack[index].function)));
        }
    }
    flush();
    return lines.isEmpty() ? QString() : block("<b>Stack</b><br>" + lines.join("<br>"));
}

}  // namespace

QString finding_html(const Capture& capture, const Finding& finding, bool with_library_frames) {
    QString text =
        block("<b style='color:" + severity_color(finding.severity).name() + "'>" + html(finding.rule) +
              "</b>  " + muted(finding.evidence == Evidence::predicted ? "predicted for a GPU" : "observed") +
              (finding.module.empty() ? QString() : muted(", in " + html(finding.module))));
    const Frame* place = user_frame(finding.stack);
    if (const std::string code = place != nullptr ? source_line(capture, place->file, place->line) : "";
        !code.empty()) {
        text += block("<code style='background:" + colors().current.name() + "'>" + html(trimmed(code)) +
                      "</code>");
    }
    text += block(html(finding.message)) + block("<b>Fix:</b> " + html(finding.fix));
    QStringList consequences;
    for (const Consequence& consequence : finding.consequences) {
        const QString where = consequence.file.empty()
                                  ? QString()
                                  : link(QString("consequence:%1").arg(consequences.size()),
                                         html(Frame{consequence.file, consequence.line}.short_location())) +
                                        ": ";
        consequences.append("• " + where + html(consequence.message));
    }
    if (!consequences.isEmpty()) {
        text += block(consequences.join("<br>"));
    }
    return text + stack_html(finding.stack, with_library_frames);
}

}  // namespace graphstep
