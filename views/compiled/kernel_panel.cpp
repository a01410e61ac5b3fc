#include "views/compiled/kernel_panel.h"

#include <QHeaderView>
#include <QPlainTextEdit>
#include <QSplitter>
#include <QTreeWidget>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "views/source/python_highlighter.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {

KernelPanel::KernelPanel(Session& session)
    : session_(session), title_(paragraph()), lines_(new QTreeWidget), code_(new QPlainTextEdit) {
    title_->setObjectName("kernel_title");
    lines_->setObjectName("fused_lines");
    lines_->setAccessibleName("The lines that were fused into the kernel");
    lines_->setHeaderLabels({"Fused from", "Code"});
    lines_->setRootIsDecorated(false);
    lines_->header()->setSectionResizeMode(0, QHeaderView::ResizeToContents);
    code_->setObjectName("kernel_source");
    code_->setAccessibleName("The kernel's source");
    code_->setReadOnly(true);
    code_->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    code_->setFont(code_font());
    code_->setLineWrapMode(QPlainTextEdit::NoWrap);
    code_->setPlaceholderText("Select a compiled kernel to see its source.");
    on_theme_change(this,
                    [highlighter = new PythonHighlighter(code_->document())] { highlighter->rehighlight(); });
    auto* halves = new QSplitter(Qt::Vertical);
    halves->addWidget(lines_);
    halves->addWidget(code_);
    halves->setSizes({2700, 7300});
    QHBoxLayout* top = row(nullptr, 6, 0);
    top->addWidget(title_, 1);
    QVBoxLayout* layout = column(this, 0, 0);
    layout->addLayout(top);
    layout->addWidget(halves, 1);

    connect(&session, &Session::document_changed, this, &KernelPanel::refresh);
    connect(&session, &Session::selection_changed, this, &KernelPanel::refresh);
    connect(lines_, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* item) {
        if (const Operator* called = selected_kernel(); called != nullptr && item != nullptr) {
            session_.show_stack({called->kernel->fused_lines.at(lines_->indexOfTopLevelItem(item))});
        }
    });
}

const Operator* KernelPanel::selected_kernel() const {
    const DocumentPtr& document = session_.document();
    const Operator* called =
        session_.op() != no_id
            ? &document->symbols().operators[document->run().ops[session_.op()].operator_id]
            : nullptr;
    return called != nullptr && called->kernel ? called : nullptr;
}

void KernelPanel::refresh() {
    const Operator* const called = selected_kernel();
    const CompiledKernel kernel = called != nullptr ? *called->kernel : CompiledKernel();
    title_->setText(called == nullptr
                        ? "The selected op is no compiled kernel."
                        : qt_line(called->short_name()) +
                              (kernel.constants.empty() ? "" : ", with " + qt_line(kernel.constants)));
    code_->setPlainText(qt(trimmed(kernel.source)));
    const QSignalBlocker quiet(lines_);
    lines_->clear();
    lines_->setVisible(!kernel.fused_lines.empty());
    for (const Frame& line : kernel.fused_lines) {
        auto* item = new QTreeWidgetItem(
            lines_, {qt_line(line.short_location()),
                     qt_line(trimmed(source_line(session_.document()->capture, line.file, line.line)))});
        item->setFont(1, code_font());
        item->setToolTip(0, tooltip(qt(line.file)));
        set_text_color(item, 0, &Colors::muted);
    }
}

}  // namespace graphstep
