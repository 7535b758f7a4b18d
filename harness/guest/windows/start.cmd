@echo off
rem start.cmd SERVICE: starts it unless it runs or is about to.
sc query %1 | findstr "RUNNING" >nul
if not errorlevel 1 exit /b 0
sc query %1 | findstr "START_PENDING" >nul
if not errorlevel 1 exit /b 0
net start %1
exit /b %errorlevel%
