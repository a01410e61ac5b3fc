#include "views/inspector/tensor_commands.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/replaceable.h"
#include "core/trace/describe.h"
#include "views/notice/prompt_dialog.h"
#include "views/theme/widgets.h"

namespace graphstep {
namespace {

template <typename Request>
void write_with_engine(Session& session, Request request, const QString& path) {
    const auto fail = [&session](const std::string& why) {
        Q_EMIT session.failed("Nothing was written: " + qt(why) + ".");
    };
    try {
        require_distinct(session.document()->file, native_path(path));
        (std::same_as<Request, ScriptRequest> ? require_replaceable_by_script
                                              : require_replaceable_by_tensors)(native_path(path));
        const auto staged = std::make_shared<StagedFile>(native_path(path));
        request.staged = staged->path();
        // Straight to the engine and under a tag of its own, so that nothing that follows drops it.
        session.engine().request(
            InScenario<Request>{request, session.playback().scenario()}, &session,
            [&session, staged, path, fail](const auto& answer) {
                try {
                    if (!answer.is_done()) {
                        throw InputError("{}", answer.error);
                    }
                    staged->commit();
                    session.navigator().set_report(
                        {("Wrote " + path + ". " + qt(answer.result.note)).trimmed(), "plain"});
                } catch (const InputError& error) {
                    fail(error.what());
                }
            },
            staged->path().filename());
    } catch (const InputError& error) {
        fail(error.what());
    }
}

}  // namespace

void ask_for_what_if(Session& session, QWidget* parent, const QString& expression) {
    const Inspection& inspection = session.inspection();
    const Operand& operand = *inspection.operand();
    const Tensor& tensor = session.document()->run().tensors[operand.tensor];
    const std::string slice =
        inspection.block_corner() != inspection.element()
            ? slice_text(block_between(inspection.slice(), inspection.block_corner(), inspection.element(),
                                       inspection.query().axes))
        : !inspection.query().slice.empty() || !expression.isEmpty()
            ? inspection.query().slice
            : index_text(inspection.element_index().value_or(std::vector<std::int64_t>()));
    auto* dialog = new PromptDialog(
        "What If",
        qt(fmt::format("Overwrite part of {}, {}, and replay the rest with it. The capture is not "
                       "changed.\n\nThe values are a number, such as 0 or nan; a list; a .npy or "
                       ".safetensors file; the word reference; or an expression as in the console, in which "
                       "value is the slice: value.nan_to_num(). An empty slice takes the whole tensor.",
                       operand.role, tensor_text(tensor))),
        {{"Slice", qt(slice)}, {"Values", expression, true}}, parent);
    dialog->on_submit = [&session, dialog, target = inspection.op_query(), op = session.op(),
                         sizes = tensor.sizes](const QStringList& texts) {
        Edit edit{target, texts[1].trimmed().toStdString(), op};
        edit.target.slice = texts[0].trimmed().toStdString();
        try {
            parse_slice(edit.target.slice, sizes);
        } catch (const InputError& error) {
            dialog->finish(qt(error.what()), 0);
            return;
        }
        session.playback().change([&](Scenario& scenario) { scenario.edits.push_back(edit); }, dialog,
                                  [dialog](const QString& objection) { dialog->finish(objection, 1); });
    };
    dialog->open();
}

void undo_what_if(Session& session) {
    session.playback().change(
        [](Scenario& scenario) {
            if (!scenario.edits.empty()) {
                scenario.edits.pop_back();
            }
        },
        &session,
        [&session](const QString& objection) {
            if (!objection.isEmpty()) {
                Q_EMIT session.failed("The what-if was not undone: " + objection + ".");
            }
        });
}

QString edit_text(const Document& document, const Scenario& scenario, const Edit& edit) {
    const TensorQuery& target = edit.target;
    return qt(fmt::format(
        "{}{}: {} {} = {}", target.replay == 0 ? "" : "in " + replay_name(scenario, target.replay) + ", ",
        target.position == 0 ? "at the start"
                             : "after " + op_text(document.symbols(), document.run(), target.position - 1),
        tensor_label(document.run(), target.tensor),
        target.slice.starts_with('[') ? target.slice
                                      : "[" + (target.slice.empty() ? "..." : target.slice) + "]",
        edit.value));
}

void save_tensor(Session& session, const QString& path) {
    const Inspection& inspection = session.inspection();
    const Run& run = session.document()->run();
    // Under its name as an input, it can be fed back in.
    const auto input = std::ranges::find(run.inputs, inspection.query().tensor, &Port::tensor);
    const std::string& name = run.storage_of(inspection.query().tensor).name;
    TensorQuery query = inspection.query();
    query.axes.clear();
    write_with_engine(session,
                      SaveRequest{.query = query,
                                  .key = input != run.inputs.end() ? input->name
                                         : name.empty()            ? "tensor"
                                                                   : name,
                                  .name = native_path(path)},
                      path);
}

void export_op_script(Session& session, const QString& path) {
    write_with_engine(session, ScriptRequest{{session.playback().replay(), session.op()}}, path);
}

}  // namespace graphstep
