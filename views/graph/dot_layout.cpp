#include "views/graph/dot_layout.h"

#include <graphviz/gvc.h>

#include <array>
#include <map>
#include <mutex>
#include <stdexcept>

#include "core/base/scope_exit.h"

extern "C" gvplugin_library_t gvplugin_dot_layout_LTX_library;  // NOLINT(readability-identifier-naming)

namespace graphstep {
namespace {

constexpr double points_per_inch = 72;

/// With the one plugin linked in, so that no configuration file or system plugin is needed.
GVC_t* graphviz() {
    static const std::array<lt_symlist_t, 2> plugins{
        {{"gvplugin_dot_layout_LTX_library", &gvplugin_dot_layout_LTX_library}, {nullptr, nullptr}}};
    static GVC_t* const context = gvContextPlugins(plugins.data(), 0);
    return context;
}

void set(void* object, std::string name, const QByteArray& value) {
    agsafeset(object, name.data(), value.constData(), "");
}

/// Graphviz would read a decimal mark by the locale, so none is written.
QByteArray inches(double points) {
    return QByteArray::number(qRound(points / points_per_inch * 1000)) + "e-3";
}

QPainterPath path_of(Agedge_t* edge, const QTransform& to_screen) {
    QPainterPath path;
    const auto point = [](pointf at) { return QPointF(at.x, at.y); };
    if (const splines* curves = ED_spl(edge); curves != nullptr && curves->size > 0) {
        const bezier& curve = curves->list[0];
        path.moveTo(point(curve.list[0]));
        for (std::size_t index = 1; index + 2 < static_cast<std::size_t>(curve.size); index += 3) {
            path.cubicTo(point(curve.list[index]), point(curve.list[index + 1]),
                         point(curve.list[index + 2]));
        }
    }
    return to_screen.map(path);
}

DotLayout run_dot(const std::vector<QSizeF>& sizes, const std::vector<DotEdge>& edges) {
    GVC_t* const context = graphviz();
    Agraph_t* const graph = agopen(nullptr, Agdirected, nullptr);
    const ScopeExit close([&] {
        gvFreeLayout(context, graph);
        agclose(graph);
    });
    set(graph, "nodesep", inches(18));
    set(graph, "ranksep", inches(24));
    set(graph, "nslimit", "20");

    std::vector<Agnode_t*> nodes;
    for (const QSizeF& size : sizes) {
        Agnode_t* node = nodes.emplace_back(agnode(graph, nullptr, 1));
        set(node, "shape", "box");
        set(node, "fixedsize", "true");
        set(node, "label", "");
        set(node, "width", inches(size.width()));
        set(node, "height", inches(size.height()));
    }
    std::vector<Agedge_t*> links;
    for (const DotEdge& edge : edges) {
        Agedge_t* link = links.emplace_back(agedge(graph, nodes[edge.from], nodes[edge.to], nullptr, 1));
        set(link, "arrowsize", "5e-1");
        set(link, "weight", edge.kind == DotEdge::Kind::straight ? "20" : "1");
    }
    if (gvLayout(context, graph, "dot") != 0) {
        throw std::runtime_error("Graphviz could not lay the graph out");
    }

    const boxf bounds = GD_bb(graph);
    const QTransform to_screen(1, 0, 0, -1, -bounds.LL.x, bounds.UR.y);
    DotLayout layout{{bounds.UR.x - bounds.LL.x, bounds.UR.y - bounds.LL.y}};
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        QRectF& box = layout.boxes.emplace_back(QPointF(), sizes[index]);
        box.moveCenter(to_screen.map(QPointF(ND_coord(nodes[index]).x, ND_coord(nodes[index]).y)));
    }
    for (std::size_t index = 0; index < links.size(); ++index) {
        layout.paths.push_back(edges[index].kind == DotEdge::Kind::invisible
                                   ? QPainterPath()
                                   : path_of(links[index], to_screen));
    }
    return layout;
}

}  // namespace

DotLayout lay_out_with_dot(const std::vector<QSizeF>& sizes, const std::vector<DotEdge>& edges) {
    constexpr std::size_t most_cached = 2000;
    std::vector<double> key{static_cast<double>(sizes.size())};
    for (const QSizeF& size : sizes) {
        key.insert(key.end(), {size.width(), size.height()});
    }
    for (const DotEdge& edge : edges) {
        key.insert(key.end(), {static_cast<double>(edge.from), static_cast<double>(edge.to),
                               static_cast<double>(edge.kind)});
    }
    static std::mutex not_reentrant;
    static std::map<std::vector<double>, DotLayout> cache;
    const std::scoped_lock lock(not_reentrant);
    if (!cache.contains(key)) {
        if (cache.size() >= most_cached) {
            cache.clear();
        }
        cache.emplace(key, run_dot(sizes, edges));
    }
    return cache.at(key);
}

}  // namespace graphstep
