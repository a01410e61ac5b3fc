add_library(graphstep_views STATIC)
graphstep_sources(graphstep_views FOLDERS . MAY_INCLUDE views qt graphviz)
set_target_properties(graphstep_views PROPERTIES AUTOMOC ON)
if(CMAKE_DISABLE_PRECOMPILE_HEADERS)  # The lint preset builds nothing, so moc's output would be missing.
  set_target_properties(graphstep_views PROPERTIES AUTOMOC OFF)
endif()
target_compile_definitions(graphstep_views PUBLIC QT_NO_KEYWORDS)
target_link_libraries(graphstep_views PUBLIC graphstep_import Qt6::Widgets Qt6::Svg PRIVATE external::graphviz)
target_precompile_headers(graphstep_views PRIVATE
  <QBoxLayout> <QLabel> <QPainter> <QPushButton> <QTreeView> <filesystem> <nlohmann/json.hpp> <spdlog/spdlog.h>)

set(resources ${PROJECT_SOURCE_DIR}/resources)
file(GLOB resource_files CONFIGURE_DEPENDS ${resources}/*.qss ${resources}/icons/*.svg)
qt_add_resources(graphstep_views resources PREFIX / BASE ${resources} FILES ${resource_files})
