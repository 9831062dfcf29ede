cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(ImagePose)

# The repository's address and the category are kept in ImagePose.json alone.
file(READ ImagePose.json catalog_entry)
string(JSON repository GET "${catalog_entry}" scm_url)
string(JSON EXTENSION_CATEGORY GET "${catalog_entry}" category)
string(REGEX REPLACE "\\.git$" "" address "${repository}")

set(EXTENSION_HOMEPAGE "${address}")
set(EXTENSION_CONTRIBUTORS "ImagePose contributors")
set(EXTENSION_DESCRIPTION "Poses from images alone, with error bars: 3D ultrasound from an untracked sweep, and rigid registration by mutual information. For research use.")
set(EXTENSION_ICONURL "${address}/raw/main/Resources/ImagePose.png")
set(EXTENSION_SCREENSHOTURLS "${address}/raw/main/Screenshots/registration-result.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})
include(Resources/Packaging/ShippedFiles.cmake)

imagepose_shipped_files("${CMAKE_CURRENT_SOURCE_DIR}" ImagePoseLib)
slicerMacroBuildScriptedModule(
  NAME ImagePoseLib
  SCRIPTS ${scripts}
  RESOURCES ${resources}
  )

add_subdirectory(FreehandSpeckleTracking)
add_subdirectory(MIRegistrationCovariance)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
