set(MODULE_NAME FreehandSpeckleTracking)

imagepose_shipped_files("${CMAKE_CURRENT_SOURCE_DIR}" ${MODULE_NAME}Lib Resources)
slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_NAME}.py ${scripts}
  RESOURCES ${resources}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
