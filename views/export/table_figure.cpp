#include "views/export/table_figure.h"

#include <numeric>

#include "core/base/error.h"
#include "views/theme/elided.h"
#include "views/theme/widgets.h"
#include "views/timeline/time_axis.h"

namespace graphstep {
namespace {

constexpr std::size_t most_figure_rows = 20;
constexpr int most_cell_lines = 4;

class TableFigure {
public:
    TableFigure(Table table, const FigureSettings& settings)
        : table_(std::move(table)),
          look_(Figure::look_for(settings)),
          metrics_(look_.font),
          em_(look_.text_height()),
          width_(Figure::width_for(settings)) {
        add_paragraph(table_.title, look_.bold(), look_.palette.ink);
        if (!table_.rows.empty()) {
            size_columns();
            add_rule();
            add_heading();
            add_rule();
            std::ranges::for_each(table_.rows, [this](const Table::Row& row) { add_row(row); });
            add_rule();
        }
        for (const std::string& note :
             std::span(table_.notes)
                 .first(settings.caption || table_.rows.empty() ? table_.notes.size() : 0)) {
            add_paragraph(note, look_.font, look_.palette.muted);
        }
    }

    QSizeF size() const { return {width_, y_ + em_ / 4}; }

    void paint(QPainter& painter) const {
        for (const auto& [rect, color] : boxes_) {
            painter.fillRect(rect, color);
        }
        for (const Words& words : words_) {
            painter.setFont(words.font);
            painter.setPen(words.color);
            draw_line_of_text(painter, words.at, words.text);
        }
    }

private:
    struct Words {
        QPointF at;
        QString text;
        QFont font;
        QColor color;
    };

    double gap() const { return 0.7 * em_; }

    void size_columns() {
        for (std::size_t column = 0; column < table_.columns.size(); ++column) {
            widths_.push_back(
                QFontMetricsF(look_.bold()).horizontalAdvance(qt(table_.columns[column].title)));
            for (const Table::Row& row : table_.rows) {
                widths_.back() =
                    std::max(widths_.back(), metrics_.horizontalAdvance(qt_line(row.cells[column].text)) + 1);
            }
        }
        const auto width_under = [&](double cap) {
            double total = gap() * static_cast<double>(widths_.size() - 1);
            for (std::size_t column = 0; column < widths_.size(); ++column) {
                total += table_.columns[column].numeric ? widths_[column] : std::min(widths_[column], cap);
            }
            return total;
        };
        bars_width_ = table_.bars && width_under(16 * em_) < 0.78 * width_
                          ? std::max(0.22 * width_, width_ - width_under(width_))
                          : 0;
        // The widest texts give way first.
        double cap = width_;
        while (width_under(cap) > width_ - bars_width_) {
            cap -= look_.pixel;
            if (cap < 3 * em_) {
                throw InputError("the table does not fit; choose a larger width or a smaller font");
            }
        }
        const double spare = width_ - bars_width_ - width_under(cap);
        for (std::size_t column = 0; column < widths_.size(); ++column) {
            widths_[column] =
                (table_.columns[column].numeric ? widths_[column] : std::min(widths_[column], cap)) +
                spare / static_cast<double>(widths_.size());
        }
        for (const Table::Row& row : table_.rows) {
            longest_bar_ = table_.bars ? std::max({longest_bar_, row.cells[table_.bars->front()].number,
                                                   row.cells[table_.bars->back()].number})
                                       : 1;
        }
    }

    void add_paragraph(const std::string& text, const QFont& font, QColor color) {
        for (const QString& line : wrapped(qt_line(text), font, width_)) {
            words_.push_back({{0, y_ + em_ / 2}, line, font, color});
            y_ += em_;
        }
    }

    void add_rule() {
        boxes_.emplace_back(QRectF(0, y_ + em_ / 5, width_, look_.pixel), look_.palette.ink);
        y_ += 2 * em_ / 5 + look_.pixel;
    }

    /// Returns its height.
    double add_cell(std::size_t column, const QString& text, const QFont& font) {
        const double left =
            std::accumulate(widths_.begin(), widths_.begin() + column, gap() * static_cast<double>(column));
        QStringList lines = table_.bars || table_.columns[column].numeric
                                ? QStringList(text)
                                : wrapped(text, font, widths_[column]);
        while (lines.size() > most_cell_lines) {
            const QString last = lines.takeLast();
            lines.back() += " " + last;
        }
        const QFontMetricsF metrics(font);
        for (int line = 0; line < lines.size(); ++line) {
            const QString shown = elided(metrics, lines[line], table_.bars ? Qt::ElideMiddle : Qt::ElideRight,
                                         widths_[column] + 1);
            const double indent =
                table_.columns[column].numeric ? widths_[column] - metrics.horizontalAdvance(shown) : 0;
            words_.push_back({{left + indent, y_ + (line + 0.6) * em_}, shown, font, look_.palette.ink});
        }
        return (static_cast<double>(lines.size()) + 0.2) * em_;
    }

    QColor bar_color(int side) const {
        return look_.palette[side == 0 ? SliceKind::idle : SliceKind::kernel];
    }

    void add_heading() {
        for (std::size_t column = 0; column < widths_.size(); ++column) {
            add_cell(column, qt(table_.columns[column].title), look_.bold());
        }
        for (int side = 0; side < 2 && bars_width_ > 0; ++side) {
            const double left = width_ - bars_width_ + gap() + 3 * em_ * side;
            boxes_.emplace_back(QRectF(left, y_ + 0.4 * em_, em_, 0.4 * em_), bar_color(side));
            words_.push_back(
                {{left + 1.3 * em_, y_ + 0.6 * em_}, side == 0 ? "A" : "B", look_.bold(), look_.palette.ink});
        }
        y_ += 1.2 * em_;
    }

    void add_row(const Table::Row& row) {
        double height = 0;
        for (std::size_t column = 0; column < widths_.size(); ++column) {
            height = std::max(height, add_cell(column, qt_line(row.cells[column].text), look_.font));
        }
        for (int side = 0; side < 2 && bars_width_ > 0; ++side) {
            const double length =
                (bars_width_ - gap()) * row.cells[table_.bars->at(side)].number / longest_bar_;
            boxes_.emplace_back(
                QRectF(width_ - bars_width_ + gap(), y_ + (0.2 + 0.4 * side) * em_, length, 0.4 * em_),
                bar_color(side));
        }
        y_ += height;
    }

    Table table_;
    TimelineLook look_;
    QFontMetricsF metrics_;
    double em_;
    double width_;
    std::vector<double> widths_;
    double bars_width_ = 0;
    double longest_bar_ = 1;
    double y_ = 0;
    std::vector<Words> words_;
    std::vector<std::pair<QRectF, QColor>> boxes_;
};

}  // namespace

Figure table_figure(const Table& whole, const FigureSettings& settings) {
    const auto figure = std::make_shared<const TableFigure>(whole.shortened(most_figure_rows), settings);
    return {"graphstep diff", figure->size(), [figure](QPainter& painter) { figure->paint(painter); }};
}

}  // namespace graphstep
