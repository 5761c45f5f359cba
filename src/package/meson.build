package_sources = files()
package_programs = {}
