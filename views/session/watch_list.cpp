#include "views/session/watch_list.h"

#include "core/analysis/dependencies.h"
#include "core/analysis/operands.h"
#include "core/analysis/slice.h"
#include "core/base/error.h"

namespace graphstep {

void WatchList::set_document(DocumentPtr document) {
    document_ = std::move(document);
    entries_.clear();
    Q_EMIT changed();
}

void WatchList::place(Watch& watch, NodeId node, int operand) const {
    const Run& run = document_->run();
    const Operand found = operands_of(document_->symbols(), run, document_->outline[node]).at(operand);
    try {
        parse_slice(watch.slice, run.tensors[found.tensor].sizes);
    } catch (const InputError&) {
        return;
    }
    watch.anchor = Anchors(document_->capture, document_->outline).of_operand(node, operand);
    watch.node = node;
    watch.operand = operand;
    watch.pinned = {0, found.position, found.tensor, watch.slice};
    watch.lifetime = lifetime_of(run, last_uses(run), found.tensor);
}

void WatchList::pin(const std::string& name, NodeId node, int operand, const std::string& slice) {
    place(entries_.emplace_back(Watch{.name = name, .slice = slice}), node, operand);
    Q_EMIT changed();
}

void WatchList::add(Watch watch) {
    if (const auto found = watch.expression.empty()
                               ? Anchors(document_->capture, document_->outline).find(watch.anchor)
                               : std::nullopt) {
        place(watch, found->node, found->operand);
    }
    entries_.push_back(std::move(watch));
    Q_EMIT changed();
}

void WatchList::remove(int index) {
    entries_.erase(entries_.begin() + index);
    Q_EMIT changed();
}

}  // namespace graphstep
