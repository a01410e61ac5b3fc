#include "views/theme/colors.h"

#include <array>
#include <atomic>

namespace graphstep {
namespace {

std::atomic<const Colors*> theme_colors = nullptr;
thread_local int white_papers = 0;

}  // namespace

const Colors& light_colors() {
    static const Colors light{
        .ink = QColor(0x1c2330),
        .muted = QColor(0x5b6474),
        .faint = QColor(0x848e9f),
        .rule = QColor(0xd8dce3),
        .paper = QColor(0xffffff),
        .canvas = QColor(0xf9fafc),
        .chrome = QColor(0xf4f5f8),
        .accent = QColor(0x2457c5),
        .selection = QColor(0xdce7fd),
        .current = QColor(0xfff1c2),
        .good = QColor(0x1d7d46),
        .error = QColor(0xc02b2b),
        .warning = QColor(0xa36200),
        .forward = QColor(0x5b8de6),
        .backward = QColor(0xe08f45),
        .module = QColor(0xdfe5f0),
        .difference = QColor(0x8a4bc9),
        .collective = QColor(0x8c1d6b),
        .match = QColor(0xffd23f),
        .negative = QColor(0x1f5fd0),
        .positive = QColor(0xdd6b08),
        .nan = QColor(0xe01bc2),
        .infinity = QColor(0x101218),
    };
    return light;
}

const Colors& dark_colors() {
    static const Colors dark{
        .is_dark = true,
        .ink = QColor(0xe3e7ee),
        .muted = QColor(0xa5aebd),
        .faint = QColor(0x7b8596),
        .rule = QColor(0x3a414e),
        .paper = QColor(0x1a1d24),
        .canvas = QColor(0x1e222a),
        .chrome = QColor(0x252932),
        .accent = QColor(0x7fabff),
        .selection = QColor(0x2b4069),
        .current = QColor(0x4a4020),
        .good = QColor(0x5fc88c),
        .error = QColor(0xff8580),
        .warning = QColor(0xe9ad4c),
        .forward = QColor(0x5b8de6),
        .backward = QColor(0xc97c36),
        .module = QColor(0x39435a),
        .difference = QColor(0xc39bf2),
        .collective = QColor(0xd064ae),
        .match = QColor(0xc9a21b),
        .negative = QColor(0x4f94ff),
        .positive = QColor(0xf5892a),
        .nan = QColor(0xf45fdc),
        .infinity = QColor(0xf2f4f8),
    };
    return dark;
}

const Colors& colors() {
    const Colors* chosen = theme_colors;
    return chosen == nullptr || white_papers > 0 ? light_colors() : *chosen;
}

void set_colors(const Colors& chosen) {
    theme_colors = &chosen;
}

OnWhitePaper::OnWhitePaper() {
    ++white_papers;
}

OnWhitePaper::~OnWhitePaper() {
    --white_papers;
}

ColorRole severity_role(Severity severity) {
    return std::array{&Colors::error, &Colors::warning, &Colors::muted}.at(static_cast<int>(severity));
}

QColor severity_color(Severity severity) {
    return colors().*severity_role(severity);
}

QColor change_color(Hunk::Kind kind) {
    constexpr std::array roles{&Colors::faint, &Colors::difference, &Colors::warning, &Colors::accent,
                               &Colors::good};
    return colors().*roles.at(static_cast<int>(kind));
}

QColor stream_color(int stream) {
    constexpr std::array<QRgb, 10> hues{0x3b78dd, 0xe58a1f, 0x1fa06b, 0xd6508f, 0x18aec4,
                                        0xb3a412, 0xa5602e, 0x6fb52c, 0xe0523f, 0x66758f};
    return hues.at(stream % hues.size());
}

QColor blend(QColor color, QColor ground, double amount) {
    const auto channel = [&](int top, int under) { return static_cast<int>(under + (top - under) * amount); };
    return {channel(color.red(), ground.red()), channel(color.green(), ground.green()),
            channel(color.blue(), ground.blue())};
}

QColor tint(QColor color, double amount) {
    return blend(color, colors().paper, amount);
}

QColor stronger(QColor color, double amount) {
    return blend(colors().ink, color, amount);
}

}  // namespace graphstep
