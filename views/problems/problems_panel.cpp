#include "views/problems/problems_panel.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QSplitter>
#include <QTextBrowser>
#include <QTreeWidget>

#include "core/report/markdown_report.h"
#include "core/trace/describe.h"
#include "views/problems/finding_html.h"
#include "views/source/editor.h"
#include "views/theme/item_views.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

enum ItemType { finding_item = QTreeWidgetItem::UserType, fixed_item, part_item };
constexpr int index_role = Qt::UserRole;

QTreeWidgetItem* add_finding(QTreeWidget* list, const Finding& finding, ItemType type, int index,
                             const QString& status) {
    const Frame* place = user_frame(finding.stack);
    auto* item = new QTreeWidgetItem(
        list, {qt(finding.rule), place != nullptr ? qt(place->short_location()) : QString(), status}, type);
    item->setData(0, index_role, index);
    item->setIcon(0, type == fixed_item ? icon("good", &Colors::good) : severity_icon(finding.severity));
    set_text_color(item, 1, &Colors::muted);
    set_text_color(item, 2,
                   type == fixed_item ? &Colors::good
                   : status == "new"  ? &Colors::error
                                      : &Colors::muted);
    return item;
}

}  // namespace

ProblemsPanel::ProblemsPanel(Session& session)
    : session_(session), list_(new QTreeWidget), details_(new QTextBrowser) {
    list_->setObjectName("problems");
    list_->setColumnCount(3);
    list_->setHeaderHidden(true);
    list_->setRootIsDecorated(false);
    list_->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    list_->header()->setSectionResizeMode(1, QHeaderView::Stretch);
    list_->header()->setStretchLastSection(false);
    list_->header()->setMinimumSectionSize(0);
    list_->setTextElideMode(Qt::ElideMiddle);
    list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    list_->setContextMenuPolicy(Qt::ActionsContextMenu);
    details_->setObjectName("problem_details");
    details_->setOpenLinks(false);
    details_->document()->setDocumentMargin(8);
    auto* splitter = new QSplitter;
    splitter->addWidget(list_);
    splitter->addWidget(details_);
    splitter->setSizes({420, 580});
    row(this, 0, 0)->addWidget(splitter);

    QAction* copy = list_->addAction("Copy as Markdown", QKeySequence::Copy, this, [this] {
        if (session_.finding() != no_id) {
            const Capture& capture = session_.document()->capture;
            QGuiApplication::clipboard()->setText(
                QString::fromStdString(finding_markdown(capture, capture.findings[session_.finding()])));
        }
    });
    copy->setShortcutContext(Qt::WidgetShortcut);
    QAction* edit = list_->addAction("Open in Editor", this, [this] { open_editor(list_->currentItem()); });
    edit->setShortcuts({Qt::Key_Return, Qt::Key_Enter});
    edit->setShortcutContext(Qt::WidgetShortcut);
    list_->setAccessibleName("Problems");
    set_empty_hint(list_,
                   "No findings. Whatever would break a capture is listed here, with its line and a fix.");
    on_theme_change(this, [this] {
        if (list_->currentItem() != nullptr && list_->currentItem()->type() == finding_item &&
            session_.finding() != no_id) {
            follow_finding();
        }
    });

    connect(&session, &Session::document_changed, this, &ProblemsPanel::list_findings);
    connect(&session, &Session::finding_selected, this, &ProblemsPanel::follow_finding);
    connect(list_, &QTreeWidget::currentItemChanged, this, &ProblemsPanel::choose);
    connect(list_, &QTreeWidget::itemClicked, this, &ProblemsPanel::choose);
    connect(list_, &QTreeWidget::itemDoubleClicked, this, &ProblemsPanel::open_editor);
    connect(details_, &QTextBrowser::anchorClicked, this, &ProblemsPanel::follow_link);
}

void ProblemsPanel::list_findings() {
    const QSignalBlocker quiet(list_);
    list_->clear();
    details_->clear();
    if (!session_.document()) {
        return;
    }
    const std::vector<Finding>& findings = session_.document()->capture.findings;
    const std::optional<FindingChanges>& changes = session_.changes();
    for (int index = 0; index < std::ssize(findings); ++index) {
        add_finding(list_, findings[index], finding_item, index,
                    !changes                  ? ""
                    : changes->remains[index] ? "remaining"
                                              : "new");
    }
    for (int index = 0; changes && index < std::ssize(changes->fixed); ++index) {
        add_finding(list_, changes->fixed[index], fixed_item, index, "fixed");
    }
    list_->setColumnHidden(2, !changes);
    list_replayable_parts();
    details_->setPlaceholderText(findings.empty() ? "Nothing stands in the way of capture."
                                                  : "Choose a finding, or press F8.");
}

void ProblemsPanel::list_replayable_parts() {
    const std::vector<ReplayablePart>& parts = session_.document()->capture.replayable_parts;
    if (parts.empty()) {
        return;
    }
    auto* heading = new QTreeWidgetItem(list_, {"Replayable on their own"});
    heading->setFlags(Qt::NoItemFlags);
    heading->setFirstColumnSpanned(true);
    for (int index = 0; index < std::ssize(parts); ++index) {
        auto* item = new QTreeWidgetItem(list_, {qt(parts[index].module)}, part_item);
        item->setData(0, index_role, index);
        item->setIcon(0, icon("good", &Colors::good));
        item->setToolTip(0, tooltip(qt(part_text(parts[index]))));
        item->setFirstColumnSpanned(true);
    }
}

void ProblemsPanel::choose(const QTreeWidgetItem* item) {
    if (item == nullptr) {
        return;
    }
    const int index = item->data(0, index_role).toInt();
    const Document& document = *session_.document();
    if (item->type() == finding_item) {
        session_.select_finding(index);
    } else if (item->type() == fixed_item) {
        details_->setPlainText("The last capture had this, and this one does not:\n\n" +
                               qt(session_.changes()->fixed[index].message));
    } else if (item->type() == part_item) {
        const ReplayablePart& part = document.capture.replayable_parts[index];
        details_->setPlainText(
            qt(part_text(part)) +
            ".\n\nIt ran the same ops on the same shapes in every call, and no error lies inside it. "
            "Capture it on its own, and leave the rest of the model to run eagerly.");
        const auto node = std::ranges::find_if(document.outline.nodes, [&](const OutlineNode& candidate) {
            return candidate.kind == OutlineNode::Kind::module &&
                   module_path(document.symbols(), document.run(), candidate.call) == part.module;
        });
        if (node != document.outline.nodes.end()) {
            session_.select_node(static_cast<NodeId>(node - document.outline.nodes.begin()));
        }
    }
}

void ProblemsPanel::follow_finding() {
    const QSignalBlocker quiet(list_);
    list_->setCurrentItem(list_->topLevelItem(session_.finding()));
    const Capture& capture = session_.document()->capture;
    details_->setHtml(finding_html(capture, capture.findings[session_.finding()], false));
}

void ProblemsPanel::follow_link(const QUrl& link) {
    const Capture& capture = session_.document()->capture;
    const Finding& finding = capture.findings[session_.finding()];
    const int index = link.path().toInt();
    if (link.scheme() == "unfold") {
        details_->setHtml(finding_html(capture, finding, true));
    } else if (link.scheme() == "consequence") {
        session_.show_stack({{finding.consequences[index].file, finding.consequences[index].line}});
    } else {
        std::vector<Frame> stack(finding.stack.begin(), finding.stack.begin() + index + 1);
        stack.back().library = false;
        session_.show_stack(std::move(stack));
    }
}

void ProblemsPanel::open_editor(const QTreeWidgetItem* item) {
    if (item == nullptr || item->type() != finding_item) {
        return;
    }
    const Frame* place =
        user_frame(session_.document()->capture.findings[item->data(0, index_role).toInt()].stack);
    if (const QString error = place != nullptr ? open_in_editor(*place) : QString(); !error.isEmpty()) {
        Q_EMIT session_.failed(error);
    }
}

}  // namespace graphstep
