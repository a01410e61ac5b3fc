#include "views/session/engine_link.h"

#include <spdlog/spdlog.h>

#include <QStringDecoder>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "views/session/background.h"
#include "views/theme/widgets.h"

namespace graphstep {

namespace {

void log_reply(const std::string& kind, const Reply& reply, std::int64_t waited_ns) {
    if (reply.status == Reply::Status::done) {
        spdlog::debug("the engine answered {} in {}", kind, duration_text(static_cast<double>(waited_ns)));
    } else if (reply.status != Reply::Status::superseded) {
        spdlog::info("the engine did not answer {}: {}", kind, one_line(reply.error));
    }
}

}  // namespace

EngineLink::EngineLink(const std::string& python, const Host& host) {
    spdlog::info("starting an engine with {}", host ? host.interpreter() + " on " + host.name : python);
    const auto print = on_ui_thread<QString>(this, [this](const QString& text) { Q_EMIT printed(text); });
    // A character may be split between two reads.
    const auto decoder = std::make_shared<QStringDecoder>(QStringDecoder::Utf8);
    client_ = std::make_shared<EngineClient>(EngineClient::Options{
        python, [print, decoder](std::string_view bytes) { print(decoder->decode(QByteArrayView(bytes))); },
        on_ui_thread<std::string>(this, [this](const std::string& how) { Q_EMIT ended(qt(how)); }), host,
        true});
}

EngineLink::~EngineLink() {
    // A process with many gigabytes takes a while to go.
    spdlog::info("ending an engine");
    client_->kill();
    background_pool().start([client = std::move(client_)] {});
}

void EngineLink::request(const std::string& kind, const AnyRequest& request, QObject* context,
                         std::function<void(Reply)> on_reply) {
    client_->request(kind, parameters_of(request),
                     on_ui_thread<Reply>(this,
                                         [this, kind, asked_ns = now_ns(), alive = QPointer(context),
                                          on_reply = std::move(on_reply)](Reply reply) {
                                             log_reply(kind, reply, now_ns() - asked_ns);
                                             Q_EMIT progressed({}, 0);
                                             if (alive && reply.status != Reply::Status::superseded) {
                                                 on_reply(std::move(reply));
                                             }
                                         }),
                     on_ui_thread<Progress>(this, [this](const Progress& progress) {
                         Q_EMIT progressed(qt(progress.stage), progress.fraction);
                     }));
}

}  // namespace graphstep
