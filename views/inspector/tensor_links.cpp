#include "views/inspector/tensor_links.h"

#include <QCursor>
#include <QMenu>

#include "core/base/text.h"
#include "core/debugger/lineage.h"
#include "core/trace/describe.h"
#include "views/theme/theme.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

constexpr std::size_t most_menu_entries = 40;

struct MenuEntry {
    std::string text;
    std::function<void()> action;
};

void offer(const std::vector<MenuEntry>& entries, QWidget* parent, QPoint where) {
    auto* menu = new QMenu(parent);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    for (const MenuEntry& entry : std::span(entries).first(std::min(entries.size(), most_menu_entries))) {
        menu->addAction(qt(entry.text).replace("&", "&&"), parent, entry.action);
    }
    if (entries.size() > most_menu_entries) {
        menu->addAction(QString("and %1 more").arg(entries.size() - most_menu_entries))->setEnabled(false);
    }
    menu->setActiveAction(menu->actions().front());
    menu->popup(where);
}

std::string strides_text(const Tensor& tensor) {
    return fmt::format("strides {}{}{}{}", index_text(tensor.strides),
                       tensor.offset == 0 ? "" : fmt::format(", offset {}", tensor.offset),
                       tensor.conjugate ? ", conjugated" : "", tensor.negative ? ", negated" : "");
}

}  // namespace

void choose_consumer(Session& session, QWidget* parent) {
    const Document& document = *session.document();
    std::vector<MenuEntry> entries;
    for (const OpId op : session.navigator().consumers()) {
        entries.push_back({op_text(document.symbols(), document.run(), op),
                           [&session, op, tensor = session.inspection().operand()->tensor] {
                               session.navigator().go_to_tensor(op, tensor, false);
                           }});
    }
    if (entries.size() > 1) {
        offer(entries, parent, parent->mapToGlobal(parent->rect().center()));
    } else if (entries.size() == 1) {
        entries.front().action();
    } else {
        session.navigator().set_report({"No later op reads these values.", "plain"});
    }
}

TensorLinks::TensorLinks(Session& session) : session_(session) {
    setObjectName("tensor_links");
    setProperty("role", "muted");
    setTextFormat(Qt::RichText);
    setTextInteractionFlags(Qt::LinksAccessibleByMouse | Qt::LinksAccessibleByKeyboard);
    setAlignment(Qt::AlignTop);
    setWordWrap(true);
    setMinimumWidth(1);
    connect(&session.inspection(), &Inspection::query_changed, this, &TensorLinks::refresh);
    // A label takes its links' colour when its text is set.
    on_theme_change(this, [this] {
        clear();
        refresh();
    });
    connect(this, &QLabel::linkActivated, this, [this](const QString& address) {
        // Following a link replaces them all.
        const std::function<void()> action = actions_.at(address.toInt());
        action();
    });
}

QString TensorLinks::link(const QString& text, std::function<void()> action) {
    actions_.push_back(std::move(action));
    return QString("<a style='text-decoration:none' href='%1'>").arg(actions_.size() - 1) +
           text.toHtmlEscaped() + "</a>";
}

QString TensorLinks::op_link(OpId op, TensorId tensor, bool as_output) {
    const Document& document = *session_.document();
    return link(qt(fmt::format("{} {}", op, op_name(document.symbols(), document.run().ops[op]))),
                [this, op, tensor, as_output] {
                    tensor == no_id ? session_.select_op(op)
                                    : session_.navigator().go_to_tensor(op, tensor, as_output);
                });
}

QString TensorLinks::layout_line(const Operand& operand) {
    const Run& run = session_.document()->run();
    const Storage& storage = run.storage_of(operand.tensor);
    if (storage.opaque) {
        return "A sparse, nested or quantized tensor, shown as a dense one";
    }
    const std::vector<Alias> aliases = aliases_of(run, operand.tensor);
    const auto list_aliases = [this, &run, aliases] {
        std::vector<MenuEntry> entries;
        entries.reserve(aliases.size());
        for (const auto& [tensor, op] : aliases) {
            entries.push_back({fmt::format("{}, {}, at {}", tensor_text(run.tensors[tensor]),
                                           strides_text(run.tensors[tensor]),
                                           op_text(session_.document()->symbols(), run, op)),
                               [this, op, tensor] { session_.navigator().go_to_tensor(op, tensor, true); }});
        }
        offer(entries, this, underMouse() ? QCursor::pos() : mapToGlobal(rect().center()));
    };
    return html(fmt::format("{}; {} of storage with ", strides_text(run.tensors[operand.tensor]),
                            bytes_text(storage.bytes))) +
           (aliases.empty() ? "no alias"
                            : link(qt(count_text(std::ssize(aliases), "alias", "aliases")), list_aliases));
}

QString TensorLinks::flow_line(const Operand& operand) {
    const Run& run = session_.document()->run();
    const OpId producer = producer_of(run, operand.tensor, operand.position);
    QString line = producer != no_id ? "from " + op_link(producer, operand.tensor, true)
                                     : std::array{"not written yet", "an input", "state", "a constant"}.at(
                                           static_cast<int>(run.storage_of(operand.tensor).origin));
    const std::vector<OpId> consumers = consumers_of(run, operand.tensor, operand.position);
    line += consumers.empty() ? "; no later op reads it"
                              : "; read by " + op_link(consumers.front(), operand.tensor, false);
    if (consumers.size() == 2) {
        line += " and " + op_link(consumers.back(), operand.tensor, false);
    } else if (consumers.size() > 2) {
        line += " and " + link(QString("%1 more").arg(consumers.size() - 1),
                               [this] { choose_consumer(session_, this); });
    }
    return line;
}

QString TensorLinks::pass_line() {
    const Document& document = *session_.document();
    const Op& op = document.run().ops[session_.op()];
    if (!document.outline[session_.node()].is_within_op()) {
        return {};
    }
    if (op.forward_op != no_id) {
        const Frame* place = user_frame(document.symbols(), source_stack(document.run(), op));
        return "backward of " + op_link(op.forward_op, no_id, false) +
               (place == nullptr ? "" : " at " + html(place->short_location()));
    }
    QStringList partners;
    for (const OpId partner : backward_ops_of(document.run(), session_.op())) {
        partners.append(op_link(partner, no_id, false));
    }
    return partners.isEmpty() ? QString() : "its backward: " + partners.join(", ");
}

void TensorLinks::refresh() {
    actions_.clear();
    QStringList lines;
    if (const Operand* operand = session_.inspection().operand()) {
        lines = {layout_line(*operand), flow_line(*operand)};
    }
    if (session_.node() != no_id) {
        lines.append(pass_line());
    }
    setText(lines.join("<br>"));
}

}  // namespace graphstep
